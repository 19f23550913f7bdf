"""Ways to share items among bins. Each returns the items' positions, and no empty bin."""

import heapq
from collections.abc import Sequence

# Sums of whole microseconds are exact, so 0.1 and 0.2 fit in 0.3.
_TICKS = 1_000_000


def chunks(count: int, size: int) -> list[range]:
    return [range(start, min(start + size, count)) for start in range(0, count, size)]


def evenly(count: int, bins: int) -> list[range]:
    """The larger ones come first."""
    size, larger = divmod(count, bins)
    starts = [n * size + min(n, larger) for n in range(min(bins, count) + 1)]
    return list(map(range, starts, starts[1:]))


def lightest_first(weights: Sequence[float], bins: int) -> list[list[int]]:
    """The heaviest item first, each into the lightest bin."""
    filled: list[list[int]] = [[] for _ in range(min(bins, len(weights)))]
    loads = [(0, 0, n) for n in range(len(filled))]
    for item in _heaviest_first(weights):
        load, count, n = loads[0]
        filled[n].append(item)
        heapq.heapreplace(loads, (load + round(weights[item] * _TICKS), count + 1, n))
    return filled


def first_fit(weights: Sequence[float], capacity: float) -> list[list[int]]:
    """The heaviest item first, each into the first bin with room. Those too heavy are left out."""
    width = 1 << len(weights).bit_length()
    # A binary tree over the bins, in which each node has the most room of any below it.
    room = [round(capacity * _TICKS)] * (2 * width)
    filled: dict[int, list[int]] = {}
    for item in _heaviest_first(weights):
        if (weight := round(weights[item] * _TICKS)) > room[1]:
            continue
        node = 1
        while node < width:
            node = 2 * node + (room[2 * node] < weight)
        filled.setdefault(node, []).append(item)
        room[node] -= weight
        while node := node // 2:
            room[node] = max(room[2 * node], room[2 * node + 1])
    return list(filled.values())


def _heaviest_first(weights: Sequence[float]) -> list[int]:
    return sorted(range(len(weights)), key=weights.__getitem__, reverse=True)
