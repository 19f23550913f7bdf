"""Copy files to and from HDFS. They come and go as tar on the standard streams."""

from __future__ import annotations

import io
import posixpath
import sys
import tarfile
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Callable, Iterable, Iterator, TypeVar

from ...services.webhdfs import Hdfs

# A small file costs mostly waiting, so several are under way at once, each held in memory.
_AT_ONCE = 8
_SMALL_BYTES = 2**20

Item = TypeVar("Item")
Result = TypeVar("Result")


def _overlapped(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Like `map`, but with a few items under way at once. It reads only a few items ahead."""
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        pending: deque[Future[Result]] = deque()
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 2 * _AT_ONCE:
                yield pending.popleft().result()
        for each in pending:
            yield each.result()


def locate(base_dir: str, path: str, names: list[str]) -> dict[str, Any]:
    """Return a path's absolute form, its kind, and which of `names` it holds."""
    hdfs = Hdfs.of(base_dir)
    path = posixpath.normpath(posixpath.join("/user", hdfs.user, path))
    status = hdfs.status(path)
    kind = status["type"].lower() if status else None
    held = list(hdfs.kinds(path, names)) if kind == "directory" else []
    return {"path": path, "kind": kind, "holds": held}


def size(base_dir: str, path: str) -> int:
    return int(Hdfs.of(base_dir).ask("GET", path, "GETCONTENTSUMMARY")["ContentSummary"]["length"])


def create_staging(base_dir: str, staging: str) -> int:
    """Make the folder for an upload, and return the size of a block there."""
    hdfs = Hdfs.of(base_dir)
    hdfs.write(f"{staging}/probe", None, 0)
    return int(hdfs.ask("GET", f"{staging}/probe", "GETFILESTATUS")["FileStatus"]["blockSize"])


def receive(base_dir: str, staging: str) -> None:
    """Unpack the tar stream on stdin into the staging folder."""
    hdfs = Hdfs.of(base_dir)

    def small_files(archive: tarfile.TarFile) -> Iterator[tuple[str, bytes]]:
        """Yield the small files, and write the other members straight from the stream."""
        for member in archive:
            path, content = f"{staging}/{member.name}", archive.extractfile(member)
            if not content:
                hdfs.ask("PUT", path, "MKDIRS")
            elif member.size > _SMALL_BYTES:
                hdfs.write(path, content, member.size)
            else:
                yield path, content.read()

    def write(file: tuple[str, bytes]) -> None:
        path, content = file
        hdfs.write(path, io.BytesIO(content), len(content))

    with tarfile.open(fileobj=sys.stdin.buffer, mode="r|", bufsize=2**16) as archive:
        list(_overlapped(write, small_files(archive)))


def commit(
    base_dir: str, staging: str, joins: dict[str, list[str]], into: str, names: dict[str, str]
) -> None:
    """Join the parts of each file, and move the upload into a folder under its new names."""
    hdfs = Hdfs.of(base_dir)
    for name, parts in joins.items():
        path, first, *rest = (f"{staging}/{each}" for each in (name, *parts))
        hdfs.ask("POST", first, "CONCAT", sources=",".join(rest))
        hdfs.ask("PUT", posixpath.dirname(path), "MKDIRS")
        hdfs.ask("PUT", first, "RENAME", destination=path)
    hdfs.ask("PUT", into, "MKDIRS")
    hdfs.ask("PUT", f"{staging}/old", "MKDIRS")
    taken = hdfs.kinds(into, list(names.values()))
    coming = hdfs.kinds(f"{staging}/new", list(names)) if taken else {}

    def move(name: str) -> None:
        source, target = f"{staging}/new/{name}", posixpath.join(into, names[name])
        if taken.get(names[name]) == coming.get(name) == "FILE":
            hdfs.ask("PUT", source, "RENAME", destination=target, renameoptions="OVERWRITE")
            return
        if names[name] in taken:
            hdfs.ask("PUT", target, "RENAME", destination=f"{staging}/old/{name}")
        hdfs.ask("PUT", source, "RENAME", destination=target)

    list(_overlapped(move, names))


def discard(base_dir: str, path: str) -> None:
    hdfs = Hdfs.of(base_dir)
    if hdfs.status(path):
        hdfs.ask("DELETE", path, "DELETE", recursive="true")


def send(base_dir: str, path: str) -> None:
    """Write a file or folder to stdout, as tar."""
    hdfs = Hdfs.of(base_dir)
    top = hdfs.ask("GET", path, "GETFILESTATUS")["FileStatus"]

    def with_content(entry: tuple[str, dict[str, Any]]) -> tuple[str, dict[str, Any], bytes | None]:
        found, status = entry
        if status["type"] == "DIRECTORY" or status["length"] > _SMALL_BYTES:
            return found, status, None
        with hdfs.reading(found) as content:
            return found, status, content.read()

    with tarfile.open(fileobj=sys.stdout.buffer, mode="w|", bufsize=2**16) as archive:
        for found, status, content in _overlapped(with_content, hdfs.walk(path, top)):
            name = posixpath.normpath(f"copy/{posixpath.relpath(found, path)}")
            add_member(archive, name, hdfs, found, status, content)


def add_member(
    archive: tarfile.TarFile,
    name: str,
    hdfs: Hdfs,
    path: str,
    status: dict[str, Any],
    fetched: bytes | None = None,
) -> None:
    member = tarfile.TarInfo(name)
    member.mtime = status["modificationTime"] // 1000
    if status["type"] == "DIRECTORY":
        member.type, member.mode = tarfile.DIRTYPE, 0o755
        archive.addfile(member)
    elif fetched is not None:
        member.size = len(fetched)
        archive.addfile(member, io.BytesIO(fetched))
    else:
        member.size = status["length"]
        with hdfs.reading(path) as content:
            archive.addfile(member, content)


def replicated_over(base_dir: str, most: int) -> dict[str, int]:
    """Return the replication of each file that has more than `most` replicas."""
    walk = Hdfs.of(base_dir).walk("/", {"type": "DIRECTORY", "replication": 0})
    return {path: status["replication"] for path, status in walk if status["replication"] > most}


def set_replication(base_dir: str, paths: list[str], replicas: int) -> None:
    for path in paths:
        Hdfs.of(base_dir).ask("PUT", path, "SETREPLICATION", replication=replicas)
