"""The lab's part of the host's cgroup2 tree, made when a node first needs it."""

import contextlib
import hashlib
import os
from pathlib import Path

from . import LabError, commands, layout


def make(name: str) -> Path:
    lab = _own() / f"provision-lab-{hashlib.sha256(bytes(layout.ROOT)).hexdigest()[:12]}"
    # `lab down` may run in another cgroup, and finds this one by the link.
    with contextlib.suppress(FileExistsError):
        layout.CGROUP.symlink_to(lab)
    (lab / name).mkdir(parents=True, exist_ok=True)
    return lab / name


def remove(cgroup: Path) -> None:
    """With all below it. Its processes must have ended."""
    for folder, _, _ in os.walk(cgroup, topdown=False):
        Path(folder).rmdir()


def _own() -> Path:
    """Below the caller's cgroup, nodes stay within the caller's limits."""
    own = Path(Path("/proc/self/cgroup").read_text().partition("0::")[2].strip())
    mounts = commands.run("findmnt", "--raw", "--output=FSTYPE,FSROOT,TARGET")
    for kind, root, target in (line.split(" ") for line in mounts.splitlines()):
        if kind == "cgroup2" and own.is_relative_to(root):
            return target / own.relative_to(root)
    raise LabError("an image with systemd needs cgroup2 mounted on the host")
