from __future__ import annotations

DOCUMENTATION = """
module: hdfs_folders
short_description: Give HDFS some folders, with their modes and owners
description: Speaks WebHDFS, which costs no JVM.
author: The provision maintainers (!UNKNOWN)
options:
  namenode:
    description: The NameNode's web address.
    type: str
    required: true
  superuser:
    description: The account that runs the NameNode.
    type: str
    required: true
  folders:
    description: Each one's C(path) and C(mode), and its C(owner) unless that is the superuser.
    type: list
    elements: dict
    required: true
"""

EXAMPLES = """
- name: Create /tmp
  provision.cluster.hdfs_folders:
    namenode: http://master:9870
    superuser: provision
    folders: [{path: /tmp, mode: "1777"}]
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.webhdfs import Hdfs


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "namenode": {"type": "str", "required": True},
            "superuser": {"type": "str", "required": True},
            "folders": {"type": "list", "elements": "dict", "required": True},
        }
    )
    hdfs = Hdfs(module.params["namenode"], module.params["superuser"])

    def is_right(path: str, mode: str, owner: str = hdfs.user) -> bool:
        status = hdfs.status(path) or {}
        return (status.get("permission"), status.get("owner")) == (mode, owner)

    try:
        wrong = [folder for folder in module.params["folders"] if not is_right(**folder)]
        for folder in wrong:
            hdfs.ask("PUT", folder["path"], "MKDIRS")
            hdfs.ask("PUT", folder["path"], "SETPERMISSION", permission=folder["mode"])
            hdfs.ask("PUT", folder["path"], "SETOWNER", owner=folder.get("owner", hdfs.user))
    except OSError as error:
        module.fail_json(str(error))
    module.exit_json(changed=bool(wrong), changes=[folder["path"] for folder in wrong])


if __name__ == "__main__":
    main()
