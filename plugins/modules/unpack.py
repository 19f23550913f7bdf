from __future__ import annotations

DOCUMENTATION = """
module: unpack
short_description: Install an archive from the controller, once
description:
  - Unpacks into a folder named by the archive's digest and returns it as C(home).
  - The folder appears whole or not at all, so its presence is all that a later run checks.
  - The controller downloads an archive once, when the first node lacks it.
author: The provision maintainers (!UNKNOWN)
options:
  product:
    description: What the archive holds; it begins the folder's name. V(python) is compiled.
    type: str
    required: true
  checksum:
    description: The archive's digest as C(ALGORITHM:HEX).
    type: str
    required: true
  path:
    description: The tar archive on the controller. Its top folder may have any name.
    type: str
  urls:
    description: Where the controller may download it, if there is no O(path).
    type: list
    elements: str
  published:
    description: The URLs that told O(checksum). They are asked again if the download fails.
    type: list
    elements: str
  file_name:
    description: Keep the file whole, under this name.
    type: str
  install_dir:
    description: Where on the node to unpack. Nodes may share this folder.
    type: path
    required: true
  base_dir:
    description: The node's folder.
    type: path
    required: true
  role:
    description: The role that claims the install, until M(provision.cluster.remove).
    type: str
    required: true
"""

EXAMPLES = """
- name: Install Hadoop
  provision.cluster.unpack:
    product: hadoop
    path: /srv/hadoop-3.5.0.tar.gz
    checksum: "sha256:{{ digest }}"
    install_dir: /opt/provision/installs
    base_dir: /opt/provision
    role: hadoop
"""

import fcntl
import os
import shutil
import sys
from pathlib import Path

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.files import write
from ..module_utils.installs import claim, install_name


def unpack(module: AnsibleModule, archive: str, home: Path) -> None:
    algorithm, expected = module.params["checksum"].split(":")
    actual = module.digest_from_file(archive, algorithm)
    if actual != expected.lower():
        module.fail_json(f"the archive's {algorithm} digest is {actual}, not {expected}")

    draft = home.with_name(f".{home.name}.partial")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir()
    try:
        if module.params["file_name"]:
            shutil.copyfile(archive, draft / module.params["file_name"])
            draft.rename(home)
            return
        tar = ["tar", "--no-same-owner", "--no-same-permissions", "-xf", archive, "-C", str(draft)]
        module.run_command(tar, check_rc=True, expand_user_and_vars=False)
        if module.params["product"] == "python":
            # Jobs can't write here, and would compile each module at every start. Packages may
            # hold files that don't compile, so a failure is none.
            module.run_command([sys.executable, "-I", "-m", "compileall", "-q", str(draft)])
        # The service user has to read it, whatever the modes inside the archive.
        module.run_command(["chmod", "-R", "u+w,a+rX", str(draft)], check_rc=True)
        folders = [entry for entry in draft.iterdir() if entry.is_dir()]
        (draft if (draft / "bin").is_dir() else folders[0]).rename(home)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "product": {"type": "str", "required": True},
            "checksum": {"type": "str", "required": True},
            # As a path, a $ in it would be taken for a variable.
            "path": {"type": "str"},
            "urls": {"type": "list", "elements": "str"},
            "published": {"type": "list", "elements": "str"},
            "file_name": {"type": "str"},
            "install_dir": {"type": "path", "required": True},
            "base_dir": {"type": "path", "required": True},
            "role": {"type": "str", "required": True},
        },
        supports_check_mode=True,
    )
    name = install_name(module.params["product"], module.params["checksum"])
    home = Path(module.params["install_dir"], name)
    if home.is_dir() or module.check_mode:
        module.exit_json(home=str(home), changed=not home.is_dir())

    # The action plugin asks without the archive first, and then gives its path on the node.
    os.umask(0o022)
    home.parent.mkdir(parents=True, exist_ok=True)
    if not module.params["path"]:
        module.exit_json(home=str(home), needs_archive=True)
    with (home.parent / ".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        write(claim(home, module.params["base_dir"], module.params["role"]), b"")
        if not home.is_dir():
            unpack(module, module.params["path"], home)
    module.exit_json(home=str(home), changed=True)


if __name__ == "__main__":
    main()
