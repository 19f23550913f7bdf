from __future__ import annotations

DOCUMENTATION = """
module: settings
short_description: Render all of a product's settings and write them in one call
description:
  - The role's C(product.yml) names each settings file's template and the daemons that read it.
  - Whatever else the settings folder holds is removed.
  - Also writes the profiles and, with root, the limits and the log rotation.
  - Records the deployment, which M(provision.cluster.daemons) enacts, and returns C(node), the
    survey with that deployment in it.
author: The provision maintainers (!UNKNOWN)
options:
  plan:
    description: What M(provision.cluster.plan) returned.
    type: dict
    required: true
  java_home:
    description: The product's JDK.
    type: str
    required: true
  settings:
    description: File, less its extension, to property to value.
    type: dict
  stock:
    description: The folder in the archive that supplies the files that we don't render.
    type: str
  templates:
    description:
      - Further files, as path below the product's folder to template name.
      - Those in a C(bin) are programs.
    type: dict
  folders:
    description: Folders below the product's that the daemons write to.
    type: list
    elements: str
  open_folders:
    description: The same, for those that every user's jobs write to.
    type: list
    elements: str
  daemons:
    description:
      - The product's daemons, by name. C(command) stays in the foreground, C(env) is its whole
        environment, C(probes) tell whether it works, and C(endpoints) are its URLs.
      - C(setup.command) runs first unless C(setup.creates) exists, and so does C(upgrade) over the
        data of an earlier series. C(first_start) are further arguments while there is no data.
    type: dict
  exports:
    description: What other roles and later steps need to know of these settings.
    type: dict
"""

EXAMPLES = """
- name: Configure Hadoop
  provision.cluster.settings:
    plan: "{{ plan }}"
    java_home: /usr/lib/jvm/default-java
    settings: {hdfs-site: {dfs.replication: 3}}
    stock: etc/hadoop
"""

import os
import pwd
from pathlib import Path
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils import folder, installs
from ..module_utils.files import record_text, write


def wanted_files(params: dict[str, Any]) -> dict[Path, bytes]:
    base_dir, product = params["base_dir"], params["product"]
    record = folder.deployment(base_dir, product)
    files = {record: record_text(params["deployment"]).encode()}
    for home in map(Path, params["deployment"]["uses"]):
        if home.parent == Path(params["install_dir"]):
            files[installs.claim(home, base_dir, product)] = b""
    if params["stock_dir"]:
        stock = Path(params["stock_dir"])
        for file in filter(Path.is_file, stock.rglob("*")):
            files[record.with_name("conf") / file.relative_to(stock)] = file.read_bytes()
    for name, text in params["files"].items():
        path = Path(name)
        head = files[path] + b"\n" if name in params["extended"] and path in files else b""
        files[path] = head + text.encode()
    return files


def diff(path: Path, after: bytes) -> dict[str, str]:
    before = path.read_bytes() if path.is_file() else b""
    return {
        "before_header": str(path),
        "after_header": str(path),
        "before": before.decode(errors="replace"),
        "after": after.decode(errors="replace"),
    }


def main() -> None:
    # The action plugin has turned the documented options into these.
    module = AnsibleModule(
        argument_spec={
            "base_dir": {"type": "path", "required": True},
            "install_dir": {"type": "path", "required": True},
            "product": {"type": "str", "required": True},
            "deployment": {"type": "dict", "required": True},
            "files": {"type": "dict", "required": True},
            "extended": {"type": "list", "elements": "str", "required": True},
            "stock_dir": {"type": "path"},
            "owner": {"type": "str", "required": True},
            "folders": {"type": "list", "elements": "path", "required": True},
            "open_folders": {"type": "list", "elements": "path", "required": True},
            "open_mode": {"type": "str", "required": True},
        },
        supports_check_mode=True,
    )
    params = module.params
    if not (module.check_mode or all(map(os.path.isdir, params["deployment"]["uses"]))):
        module.fail_json(f"{params['product']} is not installed yet; run with the tag `install`")

    files = wanted_files(params)
    stale = [path for path in files if not path.is_file() or path.read_bytes() != files[path]]
    present = Path(params["base_dir"], params["product"], "conf").rglob("*")
    unwanted = [path for path in present if path.is_file() and path not in files]
    modes = {Path(name): 0o755 for name in params["folders"]}
    modes.update({Path(name): int(params["open_mode"], 8) for name in params["open_folders"]})
    missing = [path for path in modes if not path.is_dir()]
    # The archive's own files and our records would drown what the user wants to see.
    shown = [path for path in stale if str(path) in params["files"]] + unwanted
    diffs = [diff(path, files.get(path, b"")) for path in shown] if module._diff else []

    if not module.check_mode:
        os.umask(0o022)
        for path in stale:
            write(path, files[path])
            if path.parent.name == "bin":
                path.chmod(0o755)
        for path in unwanted:
            path.unlink()
        for path in missing:
            path.mkdir(parents=True, exist_ok=True)
            account = pwd.getpwnam(params["owner"])
            if account.pw_uid != os.getuid():
                os.chown(path, account.pw_uid, account.pw_gid)
            path.chmod(modes[path])
    changes = [str(path) for path in (*missing, *stale, *unwanted)]
    module.exit_json(changed=bool(changes), changes=changes, diff=diffs)


if __name__ == "__main__":
    main()
