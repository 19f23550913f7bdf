"""What each role says of its product in `product.yml`: releases, daemons and settings files."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import yaml

ROLES = Path(__file__).parent.parent.parent / "roles"


def numbers(version: str) -> tuple[int, ...]:
    """3.10.1-SNAPSHOT as (3, 10, 1), so that versions compare as numbers."""
    return tuple(map(int, re.findall(r"\d+", version.partition("-")[0])))


@dataclass(frozen=True)
class Series:
    """A line of releases that share their requirements."""

    latest: str
    java: list[int]
    python: str | None = None


@dataclass(frozen=True)
class Daemon:
    product: str
    name: str
    group: str
    heap: Mapping[str, float]
    mode: str | None = None
    core_share: float = 0
    least_offer_mb: int = 0
    holds_data: bool = False


@dataclass(frozen=True)
class SettingsFile:
    extension: str
    template: str
    readers: list[str]
    narrower: Mapping[str, list[str]] = field(default_factory=dict)
    extends_stock: bool = False
    # The role reads these back, so they can be changed but not removed.
    needed: list[str] = field(default_factory=list)

    def readers_of(self, key: str) -> list[str]:
        matching = (names for pattern, names in self.narrower.items() if re.match(pattern, key))
        return next(matching, self.readers)


@dataclass(frozen=True)
class Product:
    name: str
    title: str
    default_version: str | None
    default_mode: str | None
    series: Mapping[str, Series]
    daemons: list[Daemon]
    files: Mapping[str, SettingsFile]

    def series_of(self, version: str) -> Series | None:
        """The newest known series not past `version`; None if it is older than them all."""
        wanted = numbers(version)[:2]
        reached = [name for name in self.series if numbers(name)[: len(wanted)] <= wanted]
        return self.series[max(reached, key=numbers)] if reached else None

    def daemons_in(self, groups: Collection[str], mode: str | None) -> list[Daemon]:
        """The daemons of a node that is in these groups, such as `master`."""
        return [d for d in self.daemons if d.group in groups and d.mode in (None, mode)]


@cache
def catalog() -> dict[str, Product]:
    return {file.parent.name: _load(file.parent) for file in sorted(ROLES.glob("*/product.yml"))}


def _load(role: Path) -> Product:
    def read(name: str) -> Any:
        return yaml.load((role / name).read_bytes(), yaml.CSafeLoader)

    name, data, defaults = role.name, read("product.yml"), read("defaults/main.yml")
    return Product(
        name=name,
        title=data["title"],
        default_version=defaults[f"{name}_version"],
        default_mode=defaults.get(f"{name}_mode"),
        series={key: Series(**value) for key, value in data.get("series", {}).items()},
        daemons=[Daemon(name, key, **value) for key, value in data.get("daemons", {}).items()],
        files={
            key: SettingsFile(**{"template": f"{value['extension']}.j2", **value})
            for key, value in data.get("files", {}).items()
        },
    )
