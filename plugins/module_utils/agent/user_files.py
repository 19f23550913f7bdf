"""Find the user's own files, among the files that the roles and the commands have written."""

from __future__ import annotations

import os
from pathlib import Path

from .. import folder
from ..files import read_record

# What the roles and the commands keep beside the products' folders.
_NOT_THE_USERS = {"profile.d", "run", "occupant", "shaping.json", ".installs"}


def first(base_dir: str, in_roots_home: bool) -> str | None:
    """Return one of the user's files, if there is any. Jobs and `exec` write to `work`."""
    skipped = _NOT_THE_USERS.union(folder.products(base_dir))
    tops = [each for each in sorted(Path(base_dir).glob("*")) if each.name not in skipped]
    for product in folder.products(base_dir):
        record = read_record(folder.deployment(base_dir, product))
        # A user's own service has numbered nodes. It hands nothing over when it leaves one.
        if "number" in record and not folder.profile(base_dir, product).exists():
            tops += sorted(folder.stored(record))
    if in_roots_home and os.getuid() == 0:
        tops += sorted(Path.home().glob("[!.]*"))
    # A service that has left the cluster file can't be asked, but its data stays.
    tops += filter(None, (_summary(base_dir, each) for each in folder.products(base_dir)))
    paths = (path for top in tops for path in (top.rglob("*") if top.is_dir() else [top]))
    return next((str(path) for path in paths if not path.is_dir()), None)


def described(base_dir: str, product: str) -> str | None:
    """Return what a product says that it holds of the user's, even while the product is stopped."""
    file = _summary(base_dir, product)
    return file.read_text("utf-8", "replace") if file else None


def _summary(base_dir: str, product: str) -> Path | None:
    path = read_record(folder.deployment(base_dir, product)).get("exports", {}).get("user_data")
    return Path(path) if path and Path(path).exists() else None
