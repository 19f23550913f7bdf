"""Observe a node before and after each run of a sweep, without changing it."""

from __future__ import annotations

import hashlib
import os
import platform
import shutil
from functools import lru_cache
from pathlib import Path
from typing import Any

from .. import machine
from . import leftovers, node_control

# Programs that need not be executable.
_SCRIPTS = (".jar", ".py", ".sh", ".pl", ".R")


def observe(base_dir: str, runs: str, probe: bool) -> dict[str, Any]:
    """Return the node's report, with the processes that earlier runs have left."""
    left = [leftovers.described(process) for process in leftovers.find(runs)]
    return {**node_control.report(base_dir, probe), "leftovers": left}


def system(base_dir: str) -> dict[str, Any]:
    """Return the facts that decide which Python packages and system packages suit the node."""
    return {
        "python_version": platform.python_version(),
        "architecture": platform.machine(),
        "glibc": dict([platform.libc_ver()]).get("glibc"),
        "os_release": machine.os_release(),
        "root": os.getuid() == 0,
    }


def folder_size(base_dir: str, path: str) -> list[Any]:
    """Return a folder's number of files, their bytes, and a stamp that any write changes."""
    files = [each.stat() for each in (Path(path), *Path(path).rglob("*")) if each.is_file()]
    latest = max((each.st_mtime_ns for each in files), default=0)
    return [len(files), sum(each.st_size for each in files), str(latest)]


def programs(base_dir: str, words: list[str]) -> dict[str, str]:
    """Return the digest of each installed program that one of a command's words names."""
    found = {}
    for word in words:
        path = os.path.expanduser(word) if "/" in word else shutil.which(word)  # noqa: PTH111
        if not (path and os.access(path, os.R_OK) and Path(path).is_file()):
            continue
        if os.access(path, os.X_OK) or path.endswith(_SCRIPTS):
            status = Path(path).stat()
            found[word] = _digest(path, (status.st_ino, status.st_size, status.st_ctime_ns))
    return found


@lru_cache(maxsize=None)
def _digest(path: str, version: object) -> str:
    digest = hashlib.sha256()
    with Path(path).open("rb") as file:
        while piece := file.read(2**20):
            digest.update(piece)
    return digest.hexdigest()[:16]
