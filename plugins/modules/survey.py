from __future__ import annotations

DOCUMENTATION = """
module: survey
short_description: Report the few facts that the roles use
description: Much cheaper than gathering all facts, and aware of a container's memory limit.
author: The provision maintainers
options:
  address:
    description: The name or address by which other nodes reach this one.
    type: str
    required: true
  memory_mb:
    description: Report this much memory, if the node may not use all that it has.
    type: int
  cores:
    description: Report this many cores, if the node may not use all that it has.
    type: int
"""

EXAMPLES = """
- name: Look at the node
  provision.cluster.survey:
    address: "{{ inventory_hostname }}"
  register: node
"""

import os
import platform
import pwd
import socket
import sys

from ansible.module_utils.basic import AnsibleModule

from ..module_utils import machine


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "address": {"type": "str", "required": True},
            "memory_mb": {"type": "int"},
            "cores": {"type": "int"},
        },
        supports_check_mode=True,
    )
    address = module.params["address"]
    try:
        ip = socket.gethostbyname(address)
    except OSError as error:
        module.fail_json(f"this node cannot resolve its own address, {address}: {error}")
    module.exit_json(
        address=address,
        ip=ip,
        loopback=ip.startswith("127."),
        hostname=socket.gethostname(),
        architecture=platform.machine(),
        memory_mb=module.params["memory_mb"] or machine.memory_mb(),
        cores=module.params["cores"] or machine.cores(),
        login=pwd.getpwuid(os.getuid()).pw_name,
        root=os.getuid() == 0,
        python=sys.executable,
        python_version=platform.python_version(),
    )


if __name__ == "__main__":
    main()
