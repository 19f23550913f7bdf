from __future__ import annotations

DOCUMENTATION = """
module: lend
short_description: Have a node give its archives to those that lack them
description:
  - Changes nothing on that node, and never fails. The controller sends what it does not give.
author: The provision maintainers (!UNKNOWN)
options:
  host:
    description: The host that the task is delegated to.
    type: str
    required: true
  installs:
    description: The names of the installs whose archives it holds.
    type: list
    elements: str
    required: true
"""

EXAMPLES = """
- name: Borrow Hadoop
  provision.cluster.lend:
    host: node-1
    installs: "{{ relay.lenders['node-1'] }}"
  delegate_to: node-1
"""
