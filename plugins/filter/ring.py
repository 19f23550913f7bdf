"""Tokens for a new Cassandra ring.

Nodes that start together may pick the same tokens, so the founders are given theirs.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import zip_longest
from typing import Any

TOKEN_RANGES = {"Murmur3Partitioner": (-(2**63), 2**64), "RandomPartitioner": (0, 2**127)}


def ring_order(nodes: list[str], racks: list[str]) -> list[str]:
    """The nodes with their racks alternating, so that replicas spread evenly."""
    by_rack: dict[str, list[str]] = {}
    for node, rack in zip(nodes, racks, strict=True):
        by_rack.setdefault(rack, []).append(node)
    return [node for row in zip_longest(*by_rack.values()) for node in row if node is not None]


def ring_tokens(node: str, founders: list[str], count: int, partitioner: str) -> str | None:
    """A founder's `initial_token`, evenly spaced. Other nodes choose theirs as they join."""
    token_range = TOKEN_RANGES.get(partitioner.rpartition(".")[2])
    if node not in founders or not token_range:
        return None
    lowest, size = token_range
    step = size // (len(founders) * count)
    # Half a step in: the lowest token is reserved as the ring's start.
    slots = range(founders.index(node), len(founders) * count, len(founders))
    return ",".join(str(lowest + step // 2 + slot * step) for slot in slots)


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return {"ring_order": ring_order, "ring_tokens": ring_tokens}
