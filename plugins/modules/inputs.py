from __future__ import annotations

DOCUMENTATION = """
module: inputs
short_description: Check a role's variables and groups, and identify its archives
description:
  - Runs on the controller and calls no node.
  - Returns the host's C(state), which is null if it is in none of the role's groups.
  - Also returns the C(leader), the batch's first host of the same cluster, and the hosts
    C(to_survey).
author: The provision maintainers (!UNKNOWN)
options:
  role:
    description: The role whose inputs these are.
    type: str
    required: true
"""

EXAMPLES = """
- name: Check Hadoop's inputs
  provision.cluster.inputs:
    role: hadoop
"""
