"""Phrases for errors."""

from __future__ import annotations

import difflib
from collections.abc import Collection


def suggest(word: str, known: Collection[str]) -> str:
    nearest = difflib.get_close_matches(word.lower(), known, n=1)
    return f"did you mean {nearest[0]!r}?" if nearest else f"choose from {', '.join(known)}"


def unknown(kind: str, word: str, known: Collection[str]) -> str:
    return f"unknown {kind} {word!r}; {suggest(word, known)}"
