"""Start daemons as their product's deployment describes them."""

from __future__ import annotations

from typing import Any, Mapping

from . import folder
from .files import read_record, write_record
from .supervisor import Daemon
from .versions import is_later_series


def start(base_dir: str, deployment: Mapping[str, Any], daemons: list[Daemon]) -> None:
    if not daemons:
        return
    version, record = deployment["version"], folder.data_version(base_dir, daemons[0].product)
    had = read_record(record).get("version")
    steps = ("setup", "upgrade") if had and is_later_series(version, had) else ("setup",)
    for daemon in daemons:
        spec = deployment["daemons"][daemon.name]
        setups = [setup for step in steps for setup in spec.get(step, ())]
        daemon.start(spec, setups, () if had else spec.get("first_start", ()))
        if spec["holds_data"]:
            write_record(record, {"version": version})


def describe(deployment: Mapping[str, Any], daemons: list[Daemon]) -> None:
    """Note in their records what they now run with, and how to reach and judge them."""
    for daemon in daemons:
        spec = deployment["daemons"][daemon.name]
        daemon.remember(**{k: spec[k] for k in ("fingerprint", "probes", "endpoints") if k in spec})
