"""Host names: ranges of them, their short form and their order."""

import math
import re
from collections.abc import Iterable
from itertools import product

from provision.nodes import Host

MOST_NODES = 10_000
_LONGEST = 255
_RANGE = re.compile(r"\[([0-9]+):([0-9]+)\]")


def require_few(patterns: Iterable[object]) -> None:
    """Counts the hosts without listing them. What is not text is for another check to report."""
    total = 0
    for pattern in (each for each in patterns if isinstance(each, str)):
        if len(pattern) > _LONGEST:
            raise ValueError(f"{pattern[:20]!r}… is over the limit of {_LONGEST} characters")
        spans = _RANGE.findall(pattern)
        total += math.prod(max(0, int(last) - int(first)) + 1 for first, last in spans)
        if total > MOST_NODES:
            raise ValueError(f"{pattern!r} takes these over the limit of {MOST_NODES:,} hosts")


def expand(pattern: str) -> list[str]:
    """n[1:3] is n1, n2 and n3; n[08:10] keeps the width."""
    require_few([pattern])
    head, *rest = _RANGE.split(pattern)
    choices = [[head]]
    for first, last, tail in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
        if int(first) > int(last):
            raise ValueError(f"the range [{first}:{last}] runs backwards")
        choices.append([f"{n:0{len(first)}}{tail}" for n in range(int(first), int(last) + 1)])
    return ["".join(parts) for parts in product(*choices)]


def spellings(name: str) -> tuple[str, ...]:
    """What a user may call a host: its full name, then its short one."""
    short = name.partition(".")[0]
    return (name,) if short == name or short.isdigit() else (name, short)


def by_name(hosts: Iterable[Host]) -> list[Host]:
    """Sorts node-2 before node-10."""

    def natural(host: Host) -> tuple[list[str | int], str]:
        parts = re.split(r"([0-9]+)", host.name)
        return [int(part) if index % 2 else part for index, part in enumerate(parts)], host.name

    return sorted(hosts, key=natural)
