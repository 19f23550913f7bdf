"""Refuse YAML that would take long to load, from its events and before anything is built."""

from __future__ import annotations

import yaml

DEEPEST = 32
MOST_VALUES = 50_000
MOST_CHARACTERS = 1_000_000


class LimitError(ValueError):
    def __init__(self, line: int, cause: str) -> None:
        super().__init__(f"{cause}: line {line}")
        self.line, self.cause = line, cause


def require_within_limits(content: str | bytes) -> None:
    """An alias counts as all that it stands for. Malformed text raises PyYAML's own errors."""
    values = characters = 0
    # For each anchor: its values, characters and levels.
    sizes: dict[str | None, tuple[int, int, int]] = {}
    # For each list or mapping that is open: its anchor, and the totals before it.
    opened: list[tuple[str | None, int, int]] = []
    # The deepest level that the file, and each of those, has reached.
    reached = [0]
    for event in yaml.parse(content, yaml.CSafeLoader):
        size = (0, 0, 0)
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, values, characters))
            reached.append(len(opened))
            # An alias of it from within would never end.
            size, sizes[event.anchor] = (1, 0, 0), (0, 0, DEEPEST + 1)
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, values_before, characters_before = opened.pop()
            levels = reached.pop() - len(opened)
            sizes[anchor] = (values - values_before, characters - characters_before, levels)
            size = (0, 0, levels)
        elif isinstance(event, yaml.ScalarEvent):
            size = sizes[event.anchor] = (1, len(event.value), 0)
        elif isinstance(event, yaml.AliasEvent):
            size = sizes.get(event.anchor, size)
        values, characters = values + size[0], characters + size[1]
        reached[-1] = max(reached[-1], len(opened) + size[2])
        if cause := _excess(reached[-1], values, characters):
            raise LimitError(event.start_mark.line + 1 if event.start_mark else 1, cause)


def _excess(levels: int, values: int, characters: int) -> str | None:
    if levels > DEEPEST:
        return f"it nests deeper than the limit of {DEEPEST} levels"
    if values > MOST_VALUES:
        return f"it expands past the limit of {MOST_VALUES:,} keys and values"
    if characters > MOST_CHARACTERS:
        return f"it expands past the limit of {MOST_CHARACTERS:,} characters"
    return None
