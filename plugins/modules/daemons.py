from __future__ import annotations

DOCUMENTATION = """
module: daemons
short_description: Make a product's daemons on this node match their description
description:
  - Starts those that are missing, restarts those whose command, environment or fingerprint
    differs, and stops those that the node should no longer run.
  - Returns without waiting; M(provision.cluster.ready) does that.
author: The provision maintainers
options:
  base_dir:
    description: The node's folder.
    type: path
    required: true
  product:
    description: The role that the daemons belong to.
    type: str
    required: true
  user:
    description: The account that runs them.
    type: str
    required: true
  env:
    description: Their whole environment, apart from C(PATH), C(LANG), C(HOME) and C(USER).
    type: dict
    default: {}
  daemons:
    description:
      - The daemons that belong on this node, by name. C(command) stays in the foreground, C(env)
        adds to O(env), C(probes) tell whether it works, and C(endpoints) are its URLs.
      - C(setup.command) runs first unless C(setup.creates) exists. C(this_start) are further
        arguments that never cause a restart.
    type: dict
    required: true
  later:
    description: Daemons that this call leaves alone.
    type: list
    elements: str
    default: []
  fingerprints:
    description: What M(provision.cluster.settings) returned.
    type: dict
    required: true
  until:
    description: Probes to wait for, if nodes must start one after another.
    type: list
    elements: dict
  timeout:
    description: Seconds to wait for O(until).
    type: int
    default: 300
"""

EXAMPLES = """
- name: Start a DataNode
  provision.cluster.daemons:
    base_dir: /opt/provision
    product: hadoop
    user: provision
    daemons:
      datanode:
        command: [/opt/hadoop/bin/hdfs, datanode]
        probes: [{port: "node-1:9866"}]
    fingerprints: "{{ written.fingerprints }}"
"""

import hashlib
import json
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.supervisor import Daemon, DaemonError, stop, wait


def environment(params: dict[str, Any], name: str) -> dict[str, str]:
    return {**params["env"], **params["daemons"][name].get("env", {})}


def fingerprint(params: dict[str, Any], name: str) -> str:
    command = params["daemons"][name]["command"]
    inputs = [params["user"], environment(params, name), params["fingerprints"][name], command]
    return hashlib.sha256(json.dumps(inputs, sort_keys=True).encode()).hexdigest()


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "base_dir": {"type": "path", "required": True},
            "product": {"type": "str", "required": True},
            "user": {"type": "str", "required": True},
            "env": {"type": "dict", "default": {}},
            "daemons": {"type": "dict", "required": True},
            "later": {"type": "list", "elements": "str", "default": []},
            "fingerprints": {"type": "dict", "required": True},
            "until": {"type": "list", "elements": "dict"},
            "timeout": {"type": "int", "default": 300},
        },
        supports_check_mode=True,
    )
    params = module.params
    place = params["base_dir"], params["product"]
    ours = [Daemon(*place, name) for name in params["daemons"] if name not in params["later"]]
    unwanted = [
        daemon for daemon in Daemon.recorded(*place) if daemon.name not in params["daemons"]
    ]
    stale = [
        daemon
        for daemon in ours
        if not daemon.process
        or daemon.record.get("fingerprint") != fingerprint(params, daemon.name)
    ]

    if not module.check_mode:
        try:
            stop(unwanted + stale)
            for daemon in ours:
                spec = params["daemons"][daemon.name]
                if daemon in stale:
                    daemon.start(params["user"], environment(params, daemon.name), spec)
                daemon.remember(
                    fingerprint=fingerprint(params, daemon.name),
                    probes=spec.get("probes", []),
                    endpoints=spec.get("endpoints", {}),
                )
            if params["until"]:
                wait(ours, params["timeout"], params["until"])
        except (DaemonError, OSError) as error:
            module.fail_json(str(error))
    module.exit_json(
        changed=bool(unwanted or stale),
        started=[daemon.name for daemon in stale],
        stopped=[daemon.name for daemon in unwanted],
    )


if __name__ == "__main__":
    main()
