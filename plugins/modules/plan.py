from __future__ import annotations

DOCUMENTATION = """
module: plan
short_description: Check the inputs and render every host's files
description:
  - Runs once, on the controller, and leaves each host's work in Ansible's local temporary folder.
  - Fails with every problem that it finds, and names the hosts that have each one.
author: The provision maintainers (!UNKNOWN)
options:
  services:
    description: The services to plan. Null means every service that has groups.
    type: list
    elements: str
    required: true
  is_site:
    description: Whether a service may have no hosts, and the tags are for this task to read.
    type: bool
    required: true
  again:
    description: Whether to repeat the last plan with the JDKs that packages have given since.
    type: bool
    default: false
"""

EXAMPLES = """
- name: Check the inputs and render every host's files
  provision.cluster.plan:
    services: [java]
    is_site: false
  run_once: true
  register: plan
"""

RETURN = """
has_archives:
  description: Whether any node lacks an archive.
  returned: success
  type: bool
archive_hosts:
  description: Each C(host) that holds archives which others lack, with those C(installs).
  returned: success
  type: list
  elements: dict
installs_jdks:
  description: Whether a JDK comes from a package, so that the plan must be made again.
  returned: success
  type: bool
before_configure:
  description: Whether the install must end by itself, as under C(--tags install).
  returned: success
  type: bool
before_run:
  description: The steps that stop, roll back or reload daemons before any starts, in their order.
  returned: success
  type: list
  elements: str
stages:
  description: The later stages of the start, in which the daemons that come after others start.
  returned: success
  type: list
  elements: int
join:
  description: Whether some hosts must start one at a time.
  returned: success
  type: bool
finalize:
  description: Whether an upgrade becomes final.
  returned: success
  type: bool
needed_jdks:
  description: The C(version) and C(architecture) of each JDK that is not to be had.
  returned: failure
  type: list
  elements: dict
"""
