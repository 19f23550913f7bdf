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

import json
from urllib.error import HTTPError
from urllib.parse import quote, urlencode

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.probes import fetch


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "namenode": {"type": "str", "required": True},
            "superuser": {"type": "str", "required": True},
            "folders": {"type": "list", "elements": "dict", "required": True},
        }
    )
    superuser = module.params["superuser"]

    def call(method: str, path: str, **query: str) -> str:
        arguments = urlencode({"user.name": superuser, **query})
        return fetch(f"{module.params['namenode']}/webhdfs/v1{quote(path)}?{arguments}", method)

    def is_right(path: str, mode: str, owner: str = superuser) -> bool:
        try:
            status = json.loads(call("GET", path, op="GETFILESTATUS"))["FileStatus"]
        except HTTPError as error:
            if error.code != 404:
                raise
            return False
        return (status["permission"], status["owner"]) == (mode, owner)

    try:
        wrong = [folder for folder in module.params["folders"] if not is_right(**folder)]
        for folder in wrong:
            call("PUT", folder["path"], op="MKDIRS")
            call("PUT", folder["path"], op="SETPERMISSION", permission=folder["mode"])
            call("PUT", folder["path"], op="SETOWNER", owner=folder.get("owner", superuser))
    except OSError as error:
        module.fail_json(f"WebHDFS at {module.params['namenode']} failed: {error}")
    module.exit_json(changed=bool(wrong), changes=[folder["path"] for folder in wrong])


if __name__ == "__main__":
    main()
