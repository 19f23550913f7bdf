"""Load a sweep's dataset into HDFS, measure it, and find the user's own files there."""

from __future__ import annotations

import posixpath
import re
from typing import Any

from ...services.webhdfs import Hdfs
from .. import datasets


def load(base_dir: str, path: str, target: str) -> None:
    """Copy the files of a folder on this node into HDFS."""
    hdfs = Hdfs.of(base_dir)
    hdfs.ask("PUT", target, "MKDIRS")
    for file in datasets.files_in(path):
        with file.open("rb") as content:
            hdfs.write(f"{target}/{file.relative_to(path)}", content, file.stat().st_size)


def size(base_dir: str, path: str) -> list[Any]:
    """Like `observation.folder_size`, for HDFS. Only the top folder's time is in the stamp."""
    hdfs = Hdfs.of(base_dir)
    if not (status := hdfs.status(path)):
        return [0, 0, ""]
    summary = hdfs.ask("GET", path, "GETCONTENTSUMMARY")["ContentSummary"]
    # The space that the folder takes shows a change of replication.
    stamp = f"{status['modificationTime']} {summary['spaceConsumed']}"
    return [summary["fileCount"], summary["length"], stamp]


def first_file(base_dir: str, apart_from: str) -> str | None:
    """Return a file whose path does not match `apart_from`, or a snapshot."""
    hdfs = Hdfs.of(base_dir)
    for path, status in hdfs.walk("/", hdfs.ask("GET", "/", "GETFILESTATUS")["FileStatus"]):
        # The root always has this flag, so only the listing tells.
        if status.get("snapshotEnabled"):
            for snapshot, _status in hdfs.children(posixpath.join(path, ".snapshot")):
                return snapshot
        if status["type"] == "FILE" and not re.match(apart_from, path):
            return path
    return None


def discard_if_empty(base_dir: str, path: str) -> None:
    """Remove a folder of HDFS, unless the user has put something in it."""
    hdfs = Hdfs.of(base_dir)
    if hdfs.status(path) and not hdfs.children(path):
        hdfs.ask("DELETE", path, "DELETE")
