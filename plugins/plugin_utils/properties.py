"""Settings as file → property → value."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from typing import Any

from .catalog import Product

Settings = Mapping[str, Mapping[str, Any]]


def text(value: Any) -> str:
    """A value as Java programs spell it: `true`, not `True`, and a list with commas."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list):
        return ",".join(map(text, value))
    return str(value)


def merge(defaults: Settings, overrides: Settings) -> Settings:
    """Lay `overrides` over `defaults`. A null leaves the property to the product."""
    merged = {
        file: {**defaults.get(file, {}), **(overrides.get(file) or {})}
        for file in {**defaults, **overrides}
    }
    return {
        file: {key: value for key, value in properties.items() if value is not None}
        for file, properties in merged.items()
    }


def fingerprints(product: Product, settings: Settings) -> dict[str, str]:
    """For each daemon, a digest of the properties that it reads."""

    def read_by(daemon: str) -> bytes:
        read = {
            f"{file}/{key}": value
            for file, properties in settings.items()
            for key, value in properties.items()
            if daemon in product.files[file].readers_of(key)
        }
        return json.dumps(read, sort_keys=True, default=str).encode()

    return {d.name: hashlib.sha256(read_by(d.name)).hexdigest() for d in product.daemons}
