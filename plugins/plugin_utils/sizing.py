"""Share a node's memory and cores among the daemons on it."""

from __future__ import annotations

import math
from collections.abc import Sequence

from .catalog import Daemon

SYSTEM_SHARE = 0.15
# A JVM's code, threads and buffers come on top of its heap.
FOOTPRINT = 1.5
STEP_MB = 128


def least_memory_mb(daemons: Sequence[Daemon]) -> int:
    needed = sum(FOOTPRINT * daemon.heap["least"] + daemon.least_offer_mb for daemon in daemons)
    return math.ceil(needed / (1 - SYSTEM_SHARE))


def share(daemons: Sequence[Daemon], memory_mb: int, cores: int, host: str) -> list[dict[str, int]]:
    """Each daemon's `heap_mb`, and the `memory_mb` and `cores` that it offers to jobs, if any."""
    least = least_memory_mb(daemons)
    if memory_mb < least:
        names = ", ".join(f"{daemon.product} {daemon.name}" for daemon in daemons)
        raise ValueError(
            f"{names} need {least} MiB together, but {host} has {memory_mb} MiB; "
            "take a larger node, or spread the services over more"
        )

    # Heaps grow only with what is left once everything has its least, so they always fit.
    heaps = [
        min(d.heap["most"], d.heap["least"] + _round(d.heap["share"] * (memory_mb - least)))
        for d in daemons
    ]
    offers = [daemon.least_offer_mb for daemon in daemons if daemon.least_offer_mb]
    spare = max(0, memory_mb * (1 - SYSTEM_SHARE) - FOOTPRINT * sum(heaps) - sum(offers))
    # Schedulers can't see each other. They split the memory; cores can be time-shared.
    job_cores = max(1, cores - int(cores * sum(daemon.core_share for daemon in daemons)))

    shares = [{"heap_mb": int(heap)} for heap in heaps]
    for daemon, sizes in zip(daemons, shares, strict=True):
        if daemon.least_offer_mb:
            sizes["memory_mb"] = daemon.least_offer_mb + _round(spare / len(offers))
            sizes["cores"] = job_cores
    return shares


def _round(megabytes: float) -> int:
    return int(megabytes // STEP_MB) * STEP_MB
