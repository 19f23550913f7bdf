"""Files that appear whole or not at all."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

RECORD_FORMAT = 1


def write(path: Path, content: bytes, private: bool = False) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.new")
    draft.unlink(missing_ok=True)
    draft.touch(0o600 if private else 0o666, exist_ok=False)
    try:
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def read_record(path: Path) -> dict[str, Any]:
    """Empty if there is none."""
    if not path.exists():
        return {}
    try:
        record = dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise ValueError(f"{path} is damaged: {error}") from None
    if record.get("format", RECORD_FORMAT) > RECORD_FORMAT:
        raise ValueError(f"{path} was written by a newer provision")
    return record


def record_text(record: dict[str, Any]) -> str:
    return json.dumps({**record, "format": RECORD_FORMAT}, indent=2, sort_keys=True) + "\n"


def write_record(path: Path, record: dict[str, Any]) -> None:
    write(path, record_text(record).encode())
