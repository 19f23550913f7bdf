from __future__ import annotations

DOCUMENTATION = """
module: settings
short_description: Render all of a product's settings and write them in one call
description:
  - The role's C(product.yml) names each settings file's template and the daemons that read it.
  - Returns the merged C(settings), and C(fingerprints), which differ for a daemon only when
    something that it reads does.
author: The provision maintainers
options:
  product:
    description: The role that describes the files.
    type: str
    required: true
  defaults:
    description: File, less its extension, to property to value.
    type: dict
  config:
    description: The same, laid over O(defaults). A null value removes a default.
    type: dict
  templates:
    description: Further files, as path on the node to template name.
    type: dict
  conf_dir:
    description: The settings folder. Whatever else it holds is removed.
    type: path
  stock_dir:
    description: The product's own settings folder, which supplies the files that we don't render.
    type: path
  folders:
    description: Folders that the daemons write to.
    type: list
    elements: path
    default: []
  owner:
    description: Who owns O(folders).
    type: str
"""

EXAMPLES = """
- name: Configure Hadoop
  provision.cluster.settings:
    product: hadoop
    defaults: {hdfs-site: {dfs.replication: 3}}
    config: "{{ hadoop_config }}"
    conf_dir: /opt/provision/hadoop/conf
"""

import os
import pwd
from pathlib import Path

from ansible.module_utils.basic import AnsibleModule


def wanted_files(module: AnsibleModule) -> dict[Path, bytes]:
    files = {}
    if module.params["stock_dir"]:
        stock = Path(module.params["stock_dir"])
        for file in filter(Path.is_file, stock.rglob("*")):
            files[module.params["conf_dir"] / file.relative_to(stock)] = file.read_bytes()
    for name, text in module.params["files"].items():
        path = Path(name)
        head = files[path] + b"\n" if name in module.params["extended"] and path in files else b""
        files[path] = head + text.encode()
    return files


def write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.new")
    draft.write_bytes(content)
    draft.replace(path)


def main() -> None:
    # The action plugin has turned the documented options into these.
    module = AnsibleModule(
        argument_spec={
            "files": {"type": "dict", "required": True},
            "extended": {"type": "list", "elements": "str", "default": []},
            "conf_dir": {"type": "path"},
            "stock_dir": {"type": "path"},
            "folders": {"type": "list", "elements": "path", "default": []},
            "owner": {"type": "str"},
        },
        supports_check_mode=True,
    )
    files = wanted_files(module)
    stale = [path for path in files if not path.is_file() or path.read_bytes() != files[path]]
    present = Path(module.params["conf_dir"]).rglob("*") if module.params["conf_dir"] else ()
    unwanted = [path for path in present if path.is_file() and path not in files]
    missing = [Path(folder) for folder in module.params["folders"] if not Path(folder).is_dir()]

    if not module.check_mode:
        os.umask(0o022)
        for folder in missing:
            folder.mkdir(parents=True, exist_ok=True)
            account = pwd.getpwnam(module.params["owner"])
            if account.pw_uid != os.getuid():
                os.chown(folder, account.pw_uid, account.pw_gid)
        for path in stale:
            write(path, files[path])
        for path in unwanted:
            path.unlink()
    changes = [str(path) for path in (*missing, *stale, *unwanted)]
    module.exit_json(changed=bool(changes), changes=changes)


if __name__ == "__main__":
    main()
