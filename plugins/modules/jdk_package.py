from __future__ import annotations

DOCUMENTATION = """
module: jdk_package
short_description: Install the distribution's JDK
description:
  - The node's half of M(provision.cluster.jdk).
  - Returns the JDK's C(home), or else the C(reason) why there is none.
author: The provision maintainers (!UNKNOWN)
options:
  version:
    description: The major version.
    type: str
    required: true
  install:
    description: The command that installs its package.
    type: list
    elements: str
    required: true
"""

EXAMPLES = """
- name: Install Java 17
  provision.cluster.jdk_package:
    version: "17"
    install: [apt-get, install, --yes, openjdk-17-jdk-headless]
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.machine import jdks, system_jdks


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "version": {"type": "str", "required": True},
            "install": {"type": "list", "elements": "str", "required": True},
        },
        supports_check_mode=True,
    )
    version = module.params["version"]
    if home := jdks(system_jdks()).get(version):
        module.exit_json(home=home)
    if module.check_mode:
        module.exit_json(changed=True, home=f"/usr/lib/jvm/java-{version}")
    errors = module.run_command(module.params["install"], expand_user_and_vars=False)[2]
    if home := jdks(system_jdks()).get(version):
        module.exit_json(changed=True, home=home)
    module.exit_json(reason="its package gave none: " + errors.strip().rpartition("\n")[2])


if __name__ == "__main__":
    main()
