"""Write values into settings files so that the product reads back what the user typed."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from ..plugin_utils.properties import merge, text


def property_value(value: Any) -> str:
    """Escape a value for java.util.Properties, whichever encoding the reader assumes."""
    return re.sub(r"\\|^[ =:]|[^ -~]", _escape, text(value))


def property_key(key: str) -> str:
    return re.sub(r"[\\ =:#!]|[^ -~]", _escape, key)


def _escape(match: re.Match[str]) -> str:
    if " " <= match[0] <= "~":
        return "\\" + match[0]
    return "".join(f"\\u{unit}" for unit in match[0].encode("utf-16-be").hex(" ", 2).split())


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return {
            "overlay": merge,
            "text": text,
            "property_key": property_key,
            "property_value": property_value,
        }
