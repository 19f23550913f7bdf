"""A Cassandra ring's tokens and data.

Nodes that start together may pick the same tokens, so the founders are given theirs.
"""

from __future__ import annotations

import glob
from collections.abc import Callable, Mapping
from typing import Any

from ..plugin_utils.founders import Hostvars, same_datacenter

TOKEN_RANGES = {"Murmur3Partitioner": (-(2**63), 2**64), "RandomPartitioner": (0, 2**127)}
_TABLES = ["*/*-" + "[0-9a-f]" * 32]
_MADE = {
    "data_file_directories": _TABLES,
    "local_system_data_file_directory": _TABLES,
    "commitlog_directory": ["CommitLog-*.log"],
    "cdc_raw_directory": ["CommitLog-*"],
    "hints_directory": ["*.hints", "*-*-*-*-*.crc32"],
    "saved_caches_directory": ["*Cache-*"],
}


def ring_tokens(
    node: str, founders: list[str], count: int, partitioner: str, hostvars: Hostvars
) -> str | None:
    """A founder's `initial_token`, evenly spaced in its data centre. Others choose as they join."""
    token_range = TOKEN_RANGES.get(partitioner.rpartition(".")[2])
    if node not in founders or not token_range:
        return None
    lowest, size = token_range
    local = same_datacenter(founders, node, hostvars)
    step = size // (len(local) * count)
    # Half a step in: the lowest token is reserved as the ring's start.
    first = lowest + step // 2
    slots = range(local.index(node), len(local) * count, len(local))
    tokens = [first + slot * step for slot in slots]
    if local != founders:
        # No two nodes may share a token, so each ends on a remainder of its own.
        tokens = [token - token % len(founders) + founders.index(node) for token in tokens]
    return ",".join(map(str, tokens))


def ring_data(settings: Mapping[str, Any]) -> list[str]:
    """Patterns for what Cassandra makes in its folders, which may hold the user's things too."""
    folders = {key: settings.get(key) or [] for key in _MADE}
    return [
        f"{glob.escape(folder)}/{pattern}"
        for key, each in folders.items()
        for folder in ([each] if isinstance(each, str) else each)
        for pattern in _MADE[key]
    ]


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return {
            "ring_data": ring_data,
            "ring_tokens": ring_tokens,
            "same_datacenter": same_datacenter,
        }
