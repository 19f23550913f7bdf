"""Pick entries of a mapping without evaluating the others."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any


def only(mapping: Mapping[str, Any], keys: Iterable[str]) -> dict[str, Any]:
    return {key: mapping[key] for key in keys}


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return {"only": only}
