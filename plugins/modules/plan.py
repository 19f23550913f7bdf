from __future__ import annotations

DOCUMENTATION = """
module: plan
short_description: Decide what a product becomes on this node
description:
  - Runs on the controller, and fails if the node can't take it.
  - Returns the C(state), C(version), C(jdk), the C(homes) of its installs and those C(lacking).
  - Also returns the C(daemons), each with its C(heap_mb), its C(jvm_options) and, if it runs jobs,
    the C(memory_mb) and C(cores) that it offers. Every product that the inventory puts on the
    host gets its share.
  - The user's settings are the texts of C(files), the C(overrides) that go on top of them, the keys
    of both as C(config), and what is C(appended) to the variables of scripts.
author: The provision maintainers (!UNKNOWN)
options:
  role:
    description: The product's role.
    type: str
    required: true
  inputs:
    description: What M(provision.cluster.inputs) returned.
    type: dict
    required: true
  extras:
    description: Further files to install, like the archives of M(provision.cluster.relay).
    type: list
    elements: dict
  programs:
    description: Those that the node needs from the distribution, whose C(packages) it returns.
    type: list
    elements: str
"""

EXAMPLES = """
- name: Plan Hadoop
  provision.cluster.plan:
    role: hadoop
    inputs: "{{ inputs }}"
"""
