"""Folders for the runs of sweeps and for parallel jobs. They have the same path on every node."""

from __future__ import annotations

import glob
import os
import shutil
import sys
import tarfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from .. import folder
from . import agent_loop, faults, leftovers, shaping


def begin_session(base_dir: str, runs: str, trusts_accounts: bool = False) -> None:
    """Clean up after an earlier sweep, and have this agent clean up when it ends."""
    occupant = Path(base_dir, "occupant")
    Path(base_dir).mkdir(parents=True, exist_ok=True)
    occupant.write_text(str(os.getpid()))
    kill_leftovers(base_dir, runs)
    Path(runs).mkdir(parents=True, exist_ok=True)
    restrict_runs(base_dir, trusts_accounts)

    def leave() -> None:
        """Clean up, unless another sweep has begun since."""
        # A controller's loss of its network may be noticed only after the next has connected.
        with suppress(OSError):
            if occupant.read_text() == str(os.getpid()):
                kill_leftovers(base_dir, runs)
                occupant.unlink()

    agent_loop.at_end.append(leave)


def restrict_runs(base_dir: str, trusts_accounts: bool) -> None:
    """Close the folder of runs to other accounts, unless root may run commands as any."""
    with suppress(FileNotFoundError):
        _runs(base_dir).chmod(0o755 if trusts_accounts and os.getuid() == 0 else 0o700)


def kill_leftovers(base_dir: str, runs: str) -> None:
    """End the processes that runs have left, heal the faults, and unshape the links."""
    leftovers.end(lambda: leftovers.find(runs))
    shaping.unshape(base_dir)
    faults.heal(base_dir)


def create(base_dir: str, path: str, copies: list[str], private: bool = False) -> bool:
    """Make a folder for the daemons' account, with the contents of the folders in `copies`.

    Return False if the folder exists already, as on nodes that share a machine or a file server.
    """
    made = Path(path)
    # The folder of runs may be older than the daemons' account.
    runs = _runs(base_dir)
    parents = [parent for parent in made.parents if parent == runs or not parent.exists()]
    made.parent.mkdir(parents=True, exist_ok=True)
    _give_to_daemons_account(base_dir, parents)
    try:
        made.mkdir(0o700 if private else 0o755)
    except FileExistsError:
        return False
    for source in copies:
        shutil.copytree(source, made, dirs_exist_ok=True)
    _give_to_daemons_account(base_dir, [made, *made.rglob("*")])
    return True


def merge(base_dir: str, path: str, target: str) -> None:
    """Move a folder's files into another folder, which nodes may share."""
    create(base_dir, target, [])
    for file in [each for each in Path(path).rglob("*") if not each.is_dir()]:
        moved = Path(target, file.relative_to(path))
        moved.parent.mkdir(parents=True, exist_ok=True)
        file.replace(moved)


def remove(base_dir: str, paths: list[str]) -> None:
    for path in map(Path, paths):
        # Nodes that share the folder remove it at the same time.
        with suppress(FileNotFoundError):
            folder.delete(path)


def send(base_dir: str, path: str, patterns: list[str]) -> None:
    """Write what matches below a folder to standard output, as tar."""
    os.chdir(path)
    found = {name for each in patterns for name in glob.glob(each, recursive=True)}  # noqa: PTH207
    paths = {each for name in found for each in (Path(name), *Path(name).rglob("*"))}
    with writing_tar(dereference=True) as archive:
        # This leaves out broken links.
        for each in sorted(filter(Path.exists, paths)):
            archive.add(each, recursive=False)


def writing_tar(**options: Any) -> tarfile.TarFile:
    return tarfile.open(fileobj=sys.stdout.buffer, mode="w|", bufsize=2**16, **options)


def _runs(base_dir: str) -> Path:
    return Path(base_dir).parent.with_name("runs")


def _give_to_daemons_account(base_dir: str, paths: list[Path]) -> None:
    work = Path(base_dir, "work")
    if os.getuid() == 0 and work.exists():
        owner = work.stat()
        for path in paths:
            os.chown(path, owner.st_uid, owner.st_gid, follow_symlinks=False)
