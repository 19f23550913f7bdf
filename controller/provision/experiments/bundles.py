"""The user's files that a sweep sends, and the digests by which it notices a change."""

import glob
import hashlib
import json
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from provision import paths
from provision.errors import InputError
from provision.station import Piece, walk


class Bundle:
    def __init__(self, pieces: Sequence[Piece]) -> None:
        self.pieces = pieces
        self.files = [piece for piece in pieces if piece.size is not None]
        self._stamps = [_stamp(piece.path) for piece in self.files]

    @property
    def size(self) -> int:
        return sum(piece.size or 0 for piece in self.files)

    def require_unchanged(self) -> None:
        for piece, stamp in zip(self.files, self._stamps, strict=True):
            if _stamp(piece.path) != stamp:
                raise InputError(
                    f"{piece.path} has changed while the sweep ran",
                    hint="Run the sweep again, which compares it with the results so far.",
                )


def gather(folder: Path, patterns: Sequence[str]) -> list[Piece]:
    """Each keeps its path below the folder. One from elsewhere goes by its last name."""
    pieces: dict[str, Piece] = {}
    for pattern in patterns:
        for path in _matching(folder, pattern):
            name = str(path.relative_to(folder)) if path.is_relative_to(folder) else path.name
            for piece in _walk(path, name):
                if pieces.setdefault(piece.name, piece).path != piece.path:
                    raise ValueError(f"{path} and another file would both be {piece.name}")
    return list(pieces.values())


def with_lone_folder_opened(pieces: Sequence[Piece]) -> list[Piece]:
    """If all is in one folder, its contents lie at the top as well, where `make` looks."""
    top = f"{pieces[0].name}/" if pieces else ""
    if not all(piece.name.startswith(top) for piece in pieces[1:]):
        return list(pieces)
    inner = [Piece(p.name.removeprefix(top), p.path, p.size) for p in pieces[1:]]
    clashes = any(piece.name == top.partition("/")[0] for piece in inner)
    return inner if clashes else [*pieces, *inner]


def first_files(folder: Path, pattern: str, size: int | None) -> list[Piece]:
    """In the order of their names, until they reach the size. Hidden ones are no data."""
    found = _matching(folder, pattern)
    top = os.path.commonpath([path if path.is_dir() else path.parent for path in found])
    files = {
        piece.path: Piece(name, piece.path, piece.size)
        for path in found
        for piece in _walk(path, "")
        if piece.size is not None and "/." not in f"/{(name := os.path.relpath(piece.path, top))}"
    }.values()
    if not files:
        raise ValueError(f"{found[0]} holds no file")
    chosen, total = [], 0
    for file in sorted(files, key=lambda each: each.name):
        if size is not None and total >= size:
            break
        chosen.append(file)
        total += file.size or 0
    return chosen


class Digests:
    """Large data is read again only if its size or time has changed."""

    def __init__(self, cache: Path) -> None:
        self._cache = cache
        self._known: dict[str, list[str]] = {}
        self._of_bundles: dict[Bundle, str] = {}
        with suppress(OSError, ValueError):
            self._known = json.loads(cache.read_bytes())

    def of_file(self, path: Path) -> str:
        stamp = _stamp(path)
        if self._known.get(str(path), [""])[0] != stamp:
            with path.open("rb") as file:
                self._known[str(path)] = [stamp, hashlib.file_digest(file, "sha256").hexdigest()]
        return self._known[str(path)][1]

    def of(self, bundle: Bundle) -> str:
        if bundle not in self._of_bundles:
            contents = sorted((piece.name, self.of_file(piece.path)) for piece in bundle.files)
            self._of_bundles[bundle] = digest(contents)
        return self._of_bundles[bundle]

    def save(self) -> None:
        paths.write_atomically(self._cache, json.dumps(self._known))


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:16]


def _matching(folder: Path, pattern: str) -> list[Path]:
    given = os.path.expanduser(pattern)  # noqa: PTH111 (it leaves an unknown user as it is)
    exact = [given] if given and (folder / given).exists() else []
    names = exact or sorted(glob.glob(given, root_dir=folder, recursive=True))  # noqa: PTH207
    if not names:
        raise ValueError(f"there is no file or folder {folder / given}")
    return [Path(os.path.normpath(folder / name)) for name in names]


def _walk(path: Path, name: str) -> list[Piece]:
    try:
        return list(walk(path, name))
    except InputError as error:
        raise ValueError(str(error)) from None


def _stamp(path: Path) -> str:
    with suppress(OSError):
        return paths.stamp(path)
    return ""
