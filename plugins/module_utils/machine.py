"""What a node has to offer: memory, cores and JDKs."""

from __future__ import annotations

import os
import re
import shutil
from pathlib import Path
from typing import Any, Iterable

MIB = 1024 * 1024


def memory_mb() -> int:
    """Physical memory, or the limit of the container that we are in if that is lower."""
    sizes = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        limit = Path("/sys/fs/cgroup", name)
        if limit.exists() and (text := limit.read_text().strip()).isdigit():
            sizes.append(int(text))
    return min(sizes) // MIB


def cores() -> int:
    return len(os.sched_getaffinity(0))


def system_jdks() -> list[Path]:
    """Where a JDK may be. The fixed places come first, so that every run picks the same one."""
    homes = [*sorted(Path("/usr/lib/jvm").glob("*")), *sorted(Path("/opt").glob("*"))]
    if javac := shutil.which("javac"):
        homes.append(Path(javac).resolve().parent.parent)
    if home := os.environ.get("JAVA_HOME"):
        homes.append(Path(home))
    return homes


def find_jdk(homes: Iterable[Path], versions: list[int]) -> dict[str, Any] | None:
    """The `home` and `version` of the JDK whose major version comes first in `versions`."""
    found: dict[int, Path] = {}
    for home in homes:
        release = home / "release"
        if os.access(home / "bin/javac", os.X_OK) and os.access(release, os.R_OK):
            major = re.search(r'^JAVA_VERSION="(?:1\.)?(\d+)', release.read_text(), re.MULTILINE)
            if major:
                found.setdefault(int(major[1]), home.resolve())
    return next(({"home": str(found[v]), "version": v} for v in versions if v in found), None)
