"""Read Hadoop's settings as Hadoop does."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from ..plugin_utils.properties import Settings, text
from ..plugin_utils.racks import remembered

# Hadoop's own limit, which also ends a cycle.
MOST_SUBSTITUTIONS = 20


def hadoop_properties(settings: Settings, user: str) -> dict[str, str]:
    """The site files' properties, with each ${reference} to another one filled in."""
    raw = {"user.name": user}
    for file, properties in settings.items():
        if file.endswith("-site"):
            raw.update({key: text(value) for key, value in properties.items()})

    def expand(value: str) -> str:
        for _attempt in range(MOST_SUBSTITUTIONS):
            reference = next((m for m in re.finditer(r"\$\{([^}]+)\}", value) if m[1] in raw), None)
            if not reference:
                break
            value = value.replace(reference[0], raw[reference[1]], 1)
        return value

    return {key: expand(value) for key, value in raw.items()}


def web_url(address: str, host: str) -> str:
    """Where to reach a daemon on `host` that listens on `address`, which may be every address."""
    name, _colon, port = address.rpartition(":")
    return f"http://{host if name == '0.0.0.0' else name}:{port}"


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return {
            "hadoop_properties": hadoop_properties,
            "remembered_racks": remembered,
            "web_url": web_url,
        }
