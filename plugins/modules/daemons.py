from __future__ import annotations

DOCUMENTATION = """
module: daemons
short_description: Make a product's daemons on this node match its deployment
description:
  - Starts those that are missing, restarts those whose fingerprint differs, and stops those that
    the node should no longer run.
  - Returns without waiting; M(provision.cluster.ready) does that.
author: The provision maintainers (!UNKNOWN)
options:
  base_dir:
    description: The node's folder.
    type: path
    required: true
  product:
    description: The role that the daemons belong to.
    type: str
    required: true
  state:
    description: Whether they should run.
    type: str
    choices: [started, stopped]
    default: started
  deployment:
    description: What M(provision.cluster.settings) recorded. Needed to start them.
    type: dict
  spare:
    description: Daemons that this call does not stop.
    type: list
    elements: str
    default: []
  timeout:
    description: Wait so many seconds for the probes that need no other host.
    type: int
"""

EXAMPLES = """
- name: Stop Hadoop
  provision.cluster.daemons:
    base_dir: /opt/provision
    product: hadoop
    state: stopped
"""

import os
import sys

from ansible.module_utils.basic import AnsibleModule

from ..module_utils import launch
from ..module_utils.supervisor import Daemon, stop, wait


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "base_dir": {"type": "path", "required": True},
            "product": {"type": "str", "required": True},
            "state": {"type": "str", "choices": ["started", "stopped"], "default": "started"},
            "deployment": {"type": "dict"},
            "spare": {"type": "list", "elements": "str", "default": []},
            "timeout": {"type": "int"},
        },
        supports_check_mode=True,
    )
    params = module.params
    if params["state"] == "started" and not params["deployment"]:
        module.fail_json(f"{params['product']} is not configured yet; run with the tag `configure`")
    specs = params["deployment"]["daemons"] if params["state"] == "started" else {}
    place = params["base_dir"], params["product"]
    try:
        ours = [Daemon(*place, name) for name in specs]
        unwanted = [d for d in Daemon.recorded(*place) if d.name not in (*specs, *params["spare"])]
        stale = [
            daemon
            for daemon in ours
            if not daemon.process
            or daemon.record.get("fingerprint") != specs[daemon.name]["fingerprint"]
        ]
        if not module.check_mode:
            os.umask(0o022)
            stop(unwanted + stale)
            launch.start(params["base_dir"], params["deployment"], stale)
            launch.describe(params["deployment"], ours)
            if params["timeout"]:
                needs = [probe.get("needs") for spec in specs.values() for probe in spec["probes"]]
                wait(ours, params["timeout"], dict.fromkeys(filter(None, needs), sys.maxsize))
    except (OSError, ValueError) as error:
        module.fail_json(str(error))
    module.exit_json(
        changed=bool(unwanted or stale),
        started=[daemon.name for daemon in stale],
        stopped=[daemon.name for daemon in unwanted],
    )


if __name__ == "__main__":
    main()
