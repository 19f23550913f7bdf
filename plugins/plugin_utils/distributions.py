"""What differs between Linux distributions, from the files in `roles/common/distributions`."""

from __future__ import annotations

from typing import Any

from .catalog import ROLES, read

FOLDER = ROLES / "common" / "distributions"


def distribution(name: str, version: str, like: str) -> dict[str, Any]:
    """For ID, VERSION_ID and ID_LIKE of os-release. A closer file wins over a more general one."""
    known = {file.stem: file for file in FOLDER.glob("*.yml")}
    general_first = [
        *like.split(),
        name,
        f"{name}-{version.partition('.')[0]}",
        f"{name}-{version}",
    ]
    data: dict[str, Any] = {"name": f"{name} {version}".strip(), "install": None, "jdks": []}
    for key in filter(known.__contains__, general_first):
        data |= read(known[key])
    return data
