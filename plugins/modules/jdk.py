from __future__ import annotations

DOCUMENTATION = """
module: jdk
short_description: Find a suitable JDK, or install the distribution's
description:
  - Returns C(jdk) with its C(home) and C(version).
  - If there is none to be had, returns C(missing) with the C(version) and C(architecture) of an
    archive that would do, and the C(reason).
author: The provision maintainers
options:
  versions:
    description: The major versions that will do, best first.
    type: list
    elements: int
    required: true
  install_dir:
    description: The folder of unpacked archives, which may hold a JDK from an earlier run.
    type: path
    required: true
  packages:
    description:
      - For each package manager's program, the C(refresh) and C(install) command lines and the
        C(name) of the package, with C({}) for the version. Empty, nothing is installed.
    type: dict
    default: {}
"""

EXAMPLES = """
- name: Find Java 17 or 21
  provision.cluster.jdk:
    versions: [17, 21]
    install_dir: /opt/provision/installs
"""

import platform
import shutil
from pathlib import Path
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.machine import find_jdk, system_jdks


def install_package(module: AnsibleModule, manager: dict[str, Any]) -> str | None:
    """Install the best package that can be had, or return why none can."""
    env = {"DEBIAN_FRONTEND": "noninteractive"}
    module.run_command(manager["refresh"], environ_update=env)
    for version in module.params["versions"]:
        command = [*manager["install"], manager["name"].format(version)]
        status, _, errors = module.run_command(command, environ_update=env)
        if status == 0:
            return None
    return "its packages gave none: " + str(errors.strip().rpartition("\n")[2])


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "versions": {"type": "list", "elements": "int", "required": True},
            "install_dir": {"type": "path", "required": True},
            "packages": {"type": "dict", "default": {}},
        },
        supports_check_mode=True,
    )
    versions = module.params["versions"]
    unpacked = sorted(Path(module.params["install_dir"]).glob("java-*"))
    if jdk := find_jdk([*system_jdks(), *unpacked], versions):
        module.exit_json(jdk=jdk)

    reason: str | None = "no package may be installed on it"
    for program, manager in module.params["packages"].items():
        if shutil.which(program) and not module.check_mode:
            reason = install_package(module, manager)
            if jdk := find_jdk(system_jdks(), versions):
                module.exit_json(changed=True, jdk=jdk)
    module.exit_json(
        missing={"version": versions[0], "architecture": platform.machine()},
        reason=reason or "its package holds no JDK",
    )


if __name__ == "__main__":
    main()
