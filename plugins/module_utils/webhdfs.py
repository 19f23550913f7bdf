"""HDFS over HTTP, which costs no JVM. Files come and go as tar on the standard streams."""

from __future__ import annotations

import http.client
import json
import posixpath
import re
import sys
import tarfile
from contextlib import closing, contextmanager
from typing import IO, Any, Iterator
from urllib.parse import quote, urlencode, urlsplit

from . import folder
from .files import read_record

_TIMEOUT = 300


class Hdfs:
    def __init__(self, namenode: str, user: str) -> None:
        self._namenode = namenode
        self.user = user

    @classmethod
    def of(cls, base_dir: str) -> Hdfs:
        """As the account that runs the daemons."""
        exports = read_record(folder.deployment(base_dir, "hadoop"))["exports"]
        return cls(exports["namenode_web"], exports["superuser"])

    def ask(self, method: str, path: str, op: str, **query: object) -> Any:
        with _request(method, self._url(path, op, **query)) as response:
            answer = json.loads(response.read() or "{}")
        if answer.get("boolean") is False:
            raise OSError(f"HDFS refused {op} of {path}")
        return answer

    def status(self, path: str) -> dict[str, Any] | None:
        try:
            return dict(self.ask("GET", path, "GETFILESTATUS")["FileStatus"])
        except FileNotFoundError:
            return None

    def walk(self, path: str, status: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
        yield path, status
        if status["type"] == "DIRECTORY":
            for child in self.children(path):
                yield from self.walk(*child)

    def children(self, path: str) -> list[tuple[str, dict[str, Any]]]:
        found = self.ask("GET", path, "LISTSTATUS")["FileStatuses"]["FileStatus"]
        return [(posixpath.join(path, status["pathSuffix"]), status) for status in found]

    def write(self, path: str, content: IO[bytes] | None, size: int) -> None:
        with _request("PUT", self._on_datanode("PUT", path, "CREATE"), content, size):
            pass

    @contextmanager
    def reading(self, path: str) -> Iterator[IO[bytes]]:
        with _request("GET", self._on_datanode("GET", path, "OPEN")) as response:
            yield response

    def _on_datanode(self, method: str, path: str, op: str) -> str:
        location = urlsplit(str(self.ask(method, path, op, noredirect="true")["Location"]))
        # The NameNode leaves a path's accents unescaped.
        return location._replace(path=f"/webhdfs/v1{quote(path)}").geturl()

    def _url(self, path: str, op: str, **query: object) -> str:
        arguments = urlencode({"op": op, "user.name": self.user, **query})
        return f"{self._namenode}/webhdfs/v1{quote(path)}?{arguments}"


@contextmanager
def _request(
    method: str, url: str, body: IO[bytes] | None = None, size: int = 0
) -> Iterator[IO[bytes]]:
    parts = urlsplit(url)
    headers = {"Content-Length": str(size), "Content-Type": "application/octet-stream"}
    with closing(http.client.HTTPConnection(parts.netloc, timeout=_TIMEOUT, blocksize=2**20)) as to:
        try:
            to.request(method, f"{parts.path}?{parts.query}", body, headers)
            response = to.getresponse()
        except (OSError, http.client.HTTPException) as error:
            raise OSError(f"HDFS at {parts.netloc} failed: {error}") from None
        if response.status >= 400:
            if "json" not in response.getheader("Content-Type", ""):
                raise OSError(f"HDFS at {parts.netloc} failed: {response.reason}")
            cause = str(json.load(response)["RemoteException"]["message"]).splitlines()[0]
            raise (FileNotFoundError if response.status == 404 else OSError)(f"HDFS: {cause}")
        yield response


def look(base_dir: str, path: str, names: list[str]) -> dict[str, Any]:
    """A path made absolute, what it is, its size, and which of `names` it holds."""
    hdfs = Hdfs.of(base_dir)
    path = posixpath.normpath(posixpath.join("/user", hdfs.user, path))
    status = hdfs.status(path)
    kind = status["type"].lower() if status else None
    held = [name for name in names if kind == "directory" and hdfs.status(f"{path}/{name}")]
    return {"path": path, "kind": kind, "holds": held}


def size(base_dir: str, path: str) -> int:
    return int(Hdfs.of(base_dir).ask("GET", path, "GETCONTENTSUMMARY")["ContentSummary"]["length"])


def stage(base_dir: str, staging: str) -> int:
    """Make the folder, and return the size of a block there."""
    hdfs = Hdfs.of(base_dir)
    hdfs.write(f"{staging}/probe", None, 0)
    return int(hdfs.ask("GET", f"{staging}/probe", "GETFILESTATUS")["FileStatus"]["blockSize"])


def receive(base_dir: str, staging: str) -> None:
    hdfs = Hdfs.of(base_dir)
    with tarfile.open(fileobj=sys.stdin.buffer, mode="r|", bufsize=2**16) as archive:
        for member in archive:
            if member.isdir():
                hdfs.ask("PUT", f"{staging}/{member.name}", "MKDIRS")
            else:
                hdfs.write(f"{staging}/{member.name}", archive.extractfile(member), member.size)


def commit(base_dir: str, staging: str, joins: dict[str, list[str]], moves: dict[str, str]) -> None:
    """Join each file's parts, and move what is now whole to its place."""
    hdfs = Hdfs.of(base_dir)
    for name, parts in joins.items():
        path, first, *rest = (f"{staging}/{each}" for each in (name, *parts))
        hdfs.ask("POST", first, "CONCAT", sources=",".join(rest))
        hdfs.ask("PUT", posixpath.dirname(path), "MKDIRS")
        hdfs.ask("PUT", first, "RENAME", destination=path)
    for number, (source, target) in enumerate(moves.items()):
        hdfs.ask("PUT", posixpath.dirname(target), "MKDIRS")
        if hdfs.status(target):
            hdfs.ask("PUT", target, "RENAME", destination=f"{staging}/replaced-{number}")
        hdfs.ask("PUT", source, "RENAME", destination=target)


def discard(base_dir: str, path: str) -> None:
    hdfs = Hdfs.of(base_dir)
    if hdfs.status(path):
        hdfs.ask("DELETE", path, "DELETE", recursive="true")


def send(base_dir: str, path: str) -> None:
    hdfs = Hdfs.of(base_dir)
    top = hdfs.ask("GET", path, "GETFILESTATUS")["FileStatus"]
    with tarfile.open(fileobj=sys.stdout.buffer, mode="w|", bufsize=2**16) as archive:
        for found, status in hdfs.walk(path, top):
            name = posixpath.normpath(f"copy/{posixpath.relpath(found, path)}")
            add_member(archive, name, hdfs, found, status)


def add_member(
    archive: tarfile.TarFile, name: str, hdfs: Hdfs, path: str, status: dict[str, Any]
) -> None:
    member = tarfile.TarInfo(name)
    member.mtime = status["modificationTime"] // 1000
    if status["type"] == "DIRECTORY":
        member.type, member.mode = tarfile.DIRTYPE, 0o755
        archive.addfile(member)
    else:
        member.size = status["length"]
        with hdfs.reading(path) as content:
            archive.addfile(member, content)


def first_file(base_dir: str, apart_from: str) -> str | None:
    """One whose path does not match that pattern."""
    walk = Hdfs.of(base_dir).walk("/", {"type": "DIRECTORY"})
    files = (path for path, status in walk if status["type"] == "FILE")
    return next((path for path in files if not re.match(apart_from, path)), None)


def replicated_over(base_dir: str, most: int) -> dict[str, int]:
    """The files that ask for more than `most` replicas, with how many."""
    walk = Hdfs.of(base_dir).walk("/", {"type": "DIRECTORY", "replication": 0})
    return {path: status["replication"] for path, status in walk if status["replication"] > most}


def set_replication(base_dir: str, paths: list[str], replicas: int) -> None:
    for path in paths:
        Hdfs.of(base_dir).ask("PUT", path, "SETREPLICATION", replication=replicas)
