"""Host names: ranges of them, their short form and their order."""

import re
from collections.abc import Iterable

from provision.nodes import Host

MOST_NODES = 10_000


def expand(pattern: str) -> list[str]:
    """n[1:3] is n1, n2 and n3; n[08:10] keeps the width."""
    span = re.search(r"\[([0-9]+):([0-9]+)\]", pattern)
    if not span:
        return [pattern]
    numbers, tails = range(int(span[1]), int(span[2]) + 1), expand(pattern[span.end() :])
    if not numbers:
        raise ValueError(f"the range {span[0]} runs backwards")
    if (numbers.stop - numbers.start) * len(tails) > MOST_NODES:
        raise ValueError(f"{pattern!r} is over the limit of {MOST_NODES:,} hosts")
    head = pattern[: span.start()]
    return [f"{head}{number:0{len(span[1])}}{tail}" for number in numbers for tail in tails]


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
