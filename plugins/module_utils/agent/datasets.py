"""Unpack a node's share of a sweep's dataset."""

from __future__ import annotations

import re
import shutil
import tarfile
import zipfile
import zlib
from importlib import import_module
from pathlib import Path, PurePosixPath
from typing import IO, Iterator

# Their modules are imported late, as a Python may have been built without one.
_COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}
_ARCHIVE = re.compile(r"\.(zip|tar|tgz|tbz2?|txz|tar\.(gz|bz2|xz))$", re.IGNORECASE)
_DAMAGE = (OSError, EOFError, tarfile.TarError, zipfile.BadZipFile, zlib.error)


def unpack(base_dir: str, path: str, skip: str) -> None:
    """Replace each archive or compressed file with its contents, except what `skip` matches."""
    for file in files_in(path):
        if not (_ARCHIVE.search(file.name) or file.suffix.lower() in _COMPRESSIONS):
            continue
        try:
            for name, content in _contents(file, skip):
                with content, file.with_name(name).open("xb") as unpacked:
                    shutil.copyfileobj(content, unpacked)
        except (*_DAMAGE, import_module("lzma").LZMAError) as error:
            raise ValueError(f"cannot unpack {file.relative_to(path)}: {error}") from None
        file.unlink()


def files_in(path: str) -> list[Path]:
    return sorted(filter(Path.is_file, Path(path).rglob("*")))


def _contents(file: Path, skip: str) -> Iterator[tuple[str, IO[bytes]]]:
    stem = _ARCHIVE.sub("", file.name)

    def flat(member: str) -> str:
        """Flatten a path. MapReduce reads no subfolder, and no member can escape this way."""
        return "-".join([stem, *PurePosixPath(member.lstrip("/")).parts])

    if stem == file.name:
        yield file.stem, import_module(_COMPRESSIONS[file.suffix.lower()]).open(file)
    elif file.suffix.lower() == ".zip":
        with zipfile.ZipFile(file) as zipped:
            for entry in zipped.infolist():
                if not (entry.is_dir() or re.search(skip, entry.filename)):
                    yield flat(entry.filename), zipped.open(entry)
    else:
        with tarfile.open(file) as archive:
            for member in archive:
                is_data = member.isfile() and not re.search(skip, member.name)
                if is_data and (content := archive.extractfile(member)):
                    yield flat(member.name), content
