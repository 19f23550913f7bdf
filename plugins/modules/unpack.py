from __future__ import annotations

DOCUMENTATION = """
module: unpack
short_description: Install archives on all the nodes that lack them, sending each only once
description:
  - Each is unpacked into a folder named by its digest, which appears whole or not at all.
  - The first host to come here leads the chain of M(provision.cluster.relay) for all the others.
  - A node that the chain does not serve gets its own copy. C(copied_directly) then says why.
author: The provision maintainers (!UNKNOWN)
options:
  role:
    description: The role that claims the installs, until M(provision.cluster.remove).
    type: str
    required: true
  archives:
    description: Those that M(provision.cluster.relay) found lacking.
    type: list
    elements: dict
    required: true
"""

EXAMPLES = """
- name: Install Hadoop
  provision.cluster.unpack:
    role: hadoop
    archives: "{{ relay.lacking }}"
"""
