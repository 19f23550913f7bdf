"""Find applications' job histories and event logs, in HDFS or on this node."""

from __future__ import annotations

import posixpath
import re
import tarfile
from contextlib import suppress
from pathlib import Path
from typing import Any, Iterator

from ...services.webhdfs import Hdfs
from ..workdirs import writing_tar
from .hdfs import add_member

# Every application's id holds a time.
_OF_AN_APPLICATION = re.compile(r"\d{10}")


def send(base_dir: str, in_hdfs: list[str], on_disk: list[str], ids: list[str]) -> None:
    """Write the histories of these applications to stdout, as tar."""
    # A MapReduce job has its application's numbers.
    numbers = "|".join(re.escape(each.replace("application", "")) for each in ids)
    wanted = re.compile(rf"({numbers})(?!\d)")
    with writing_tar() as archive:
        for place in on_disk:
            for path in Path(place).glob("*"):
                if wanted.search(path.name):
                    archive.add(path, path.name)
        for place in in_hdfs:
            # The history server may move a file meanwhile, to a folder that is later in the list.
            with suppress(FileNotFoundError):
                _add_from(Hdfs.of(base_dir), place, wanted, archive)


def _add_from(hdfs: Hdfs, place: str, wanted: re.Pattern[str], archive: tarfile.TarFile) -> None:
    for top, status in _find(hdfs, place, wanted):
        for path, each in hdfs.walk(top, status):
            add_member(archive, posixpath.relpath(path, posixpath.dirname(top)), hdfs, path, each)


def _find(hdfs: Hdfs, path: str, wanted: re.Pattern[str]) -> Iterator[tuple[str, dict[str, Any]]]:
    for child, status in hdfs.children(path):
        name = status["pathSuffix"]
        if wanted.search(name):
            yield child, status
        elif status["type"] == "DIRECTORY" and not _OF_AN_APPLICATION.search(name):
            yield from _find(hdfs, child, wanted)
