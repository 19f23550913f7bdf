from __future__ import annotations

DOCUMENTATION = """
module: muster
short_description: Sum up the surveys of a cluster's hosts
description:
  - Runs on the controller, for one host of each cluster.
  - Returns each group's C(counts), its C(first) hosts and how many are C(missing), which means
    that they will run no daemons.
  - Also returns what the workers C(offer) to jobs, Hadoop's C(racks), and the versions of the data.
author: The provision maintainers (!UNKNOWN)
options:
  role:
    description: The role whose groups make the cluster.
    type: str
    required: true
"""

EXAMPLES = """
- name: Sum up Hadoop's hosts
  provision.cluster.muster:
    role: hadoop
"""
