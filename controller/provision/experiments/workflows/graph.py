"""Directed graphs, as the list of each node's parents. Nothing here recurses."""

from collections.abc import Sequence

Parents = Sequence[Sequence[int]]


class CycleError(Exception):
    def __init__(self, nodes: list[int]) -> None:
        # Each is a parent of the next, and the last of the first.
        self.nodes = nodes


def children_of(parents: Parents) -> list[list[int]]:
    children: list[list[int]] = [[] for _ in parents]
    for node, own in enumerate(parents):
        for parent in own:
            children[parent].append(node)
    return children


def levels_of(parents: Parents) -> list[int]:
    """Each node's longest distance from a root."""
    children, waiting = children_of(parents), [len(each) for each in parents]
    levels = [0] * len(parents)
    queue = [node for node, count in enumerate(waiting) if not count]
    for node in queue:
        for child in children[node]:
            waiting[child] -= 1
            if not waiting[child]:
                # The queue is in the order of levels, so the last parent is the deepest.
                levels[child] = levels[node] + 1
                queue.append(child)
    if len(queue) < len(parents):
        raise CycleError(_cycle(parents, waiting))
    return levels


def in_order(levels: Sequence[int]) -> list[int]:
    """Breadth first, and within a level as they were given."""
    return sorted(range(len(levels)), key=levels.__getitem__)


def longest_path(parents: Parents, levels: Sequence[int], weights: Sequence[float]) -> float:
    ends = [0.0] * len(parents)
    for node in in_order(levels):
        ends[node] = weights[node] + max(map(ends.__getitem__, parents[node]), default=0)
    return max(ends, default=0)


class Partition:
    """Disjoint sets of nodes. One that was never joined is alone."""

    def __init__(self) -> None:
        self._above: dict[int, int] = {}

    def find(self, node: int) -> int:
        path = []
        while node in self._above:
            path.append(node)
            node = self._above[node]
        for each in path:
            self._above[each] = node
        return node

    def join(self, one: int, other: int) -> None:
        if (kept := self.find(one)) != (absorbed := self.find(other)):
            self._above[absorbed] = kept


def _cycle(parents: Parents, waiting: Sequence[int]) -> list[int]:
    """Whatever still waits has a parent that does, so walking upwards has to come round."""
    node = next(node for node, count in enumerate(waiting) if count)
    steps: dict[int, int] = {}
    while node not in steps:
        steps[node] = len(steps)
        node = next(parent for parent in parents[node] if waiting[parent])
    return [node, *reversed(list(steps)[steps[node] + 1 :])]
