from __future__ import annotations

DOCUMENTATION = """
module: jdk
short_description: Install a JDK from the distribution's package, or else from an archive
description:
  - Returns its C(home).
  - If there is none to be had, fails with C(missing), the C(version) and C(architecture) of an
    archive that would do.
author: The provision maintainers (!UNKNOWN)
options:
  jdk:
    description: The choice that M(provision.cluster.plan) made.
    type: dict
    required: true
"""

EXAMPLES = """
- name: Install Java
  provision.cluster.jdk:
    jdk: "{{ plan.jdk }}"
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.machine import jdks, system_jdks


def main() -> None:
    # The action plugin calls this for the package alone.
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
