"""Look into a tar archive: is it whole, is it safe to unpack, and what does it hold?"""

import lzma
import tarfile
import zlib
from collections.abc import Collection, Mapping
from pathlib import Path, PurePosixPath

from provision.archives.model import Contents
from provision.collection import catalog, releases
from provision.errors import InputError

_Parts = tuple[str, ...]
_MAX_LINK_HOPS = 40
_SUFFIXES = {b"\x1f\x8b": ".tar.gz", b"\xfd7zXZ": ".tar.xz", b"BZh": ".tar.bz2"}


def examine(file: Path, origin: str) -> Contents:
    members, release = _read(file, origin)
    _refuse_escapes(members, origin)
    top = _top_folder(members, origin)
    names = {"/".join(parts[1:]) for parts in map(_parts, members) if parts[:1] == (top,)}
    contents = _identify(names, release)
    if contents is None:
        raise InputError(
            f"{origin} holds no binary distribution of Hadoop, Spark, Cassandra or Java",
            hint="It needs the official layout: one folder, with the launchers in its bin/.",
        )
    return contents


def suffix(file: Path) -> str:
    """The file name ending that suits an archive's compression."""
    with file.open("rb") as stream:
        start = stream.read(8)
    return next((name for magic, name in _SUFFIXES.items() if start.startswith(magic)), ".tar")


def _read(file: Path, origin: str) -> tuple[list[tarfile.TarInfo], str]:
    """The members and the text of a JDK's `release` file, in one pass."""
    members, release = [], ""
    try:
        with tarfile.open(file) as tar:
            for member in tar:
                members.append(member)
                is_release = member.isfile() and _parts(member)[1:] == ("release",)
                if is_release and (stream := tar.extractfile(member)):
                    release = stream.read(1 << 16).decode(errors="replace")
            # A compressed stream checks itself only at its very end.
            while tar.fileobj and tar.fileobj.read(1 << 20):
                pass
    except (tarfile.TarError, EOFError, OSError, zlib.error, lzma.LZMAError) as error:
        problem = f"is cut short or damaged ({error})" if members else "is not a tar archive"
        raise InputError(f"{origin} {problem}") from error
    return members, release


def _parts(member: tarfile.TarInfo) -> _Parts:
    return PurePosixPath(member.name).parts


def _top_folder(members: list[tarfile.TarInfo], origin: str) -> str:
    # The tar of macOS adds a ._NAME file beside each name.
    tops = {parts[0] for parts in map(_parts, members) if parts and not parts[0].startswith("._")}
    if len(tops) != 1:
        raise InputError(
            f"{origin} must hold one top folder, but has {', '.join(sorted(tops)[:5]) or 'none'}",
            hint="Pack the folder itself: tar czf ARCHIVE FOLDER",
        )
    return tops.pop()


def _refuse_escapes(members: list[tarfile.TarInfo], origin: str) -> None:
    links = {_parts(member): member.linkname for member in members if member.issym()}
    for member in members:
        if member.isdev():
            raise InputError(f"{origin} holds the device or pipe {member.name}")
        if _escapes(member, links):
            raise InputError(f"{origin} holds {member.name}, which escapes the archive's folder")


def _escapes(member: tarfile.TarInfo, links: Mapping[_Parts, str]) -> bool:
    parts = _parts(member)
    if member.name.startswith("/") or ".." in parts:
        return True
    if any(parts[:depth] in links for depth in range(len(parts))):
        return True
    if member.issym():
        target = (*parts[1:-1], *PurePosixPath(member.linkname).parts)
        return len(parts) < 2 or _leads_out(parts[0], target, links)
    if member.islnk():
        target = PurePosixPath(member.linkname).parts
        # A hard link to a symbolic link would carry a relative target to another depth.
        return target[:1] != parts[:1] or target in links or _leads_out(parts[0], target[1:], links)
    return False


def _leads_out(top: str, path: _Parts, links: Mapping[_Parts, str]) -> bool:
    """Walk from the top folder as the kernel would, since `link/..` may be anywhere."""
    here, ahead, hops = [top], list(path), 0
    while ahead:
        step = ahead.pop(0)
        if step.startswith("/") or (step == ".." and here == [top]) or hops > _MAX_LINK_HOPS:
            return True
        if step == "..":
            here.pop()
        elif target := links.get((*here, step)):
            ahead[:0] = PurePosixPath(target).parts
            hops += 1
        else:
            here.append(step)
    return False


def _identify(names: Collection[str], release: str) -> Contents | None:
    for product in catalog().values():
        if product.launcher and product.launcher in names:
            for name in sorted(names):
                if jar := product.main_jar.fullmatch(name):
                    return Contents(product.name, **jar.groupdict())
    jdk = releases.describe_jdk(release)
    return Contents("java", *jdk) if jdk and "bin/java" in names else None
