"""The merge that should end soonest, given the runtimes, the slots and the cost of a job.

The levels are cut into bands. Inside a band, tasks that are connected stay together, and these
strands are shared among the slots. Edges then lead only to later bands, so there is no cycle.
A few such cuts are tried on a model of the pool.
"""

import heapq
import math
import statistics
from collections.abc import Callable, Hashable, Iterator, Sequence

from provision.experiments.workflows import graph, packing
from provision.experiments.workflows.jobs import Group, Jobs
from provision.experiments.workflows.limits import Demands

# Seconds from one job's end to its child's start, on a tuned pool.
USUAL_OVERHEAD = 3.0
_UNKNOWN_RUNTIME = 1.0
# In overheads. A longer job saves next to nothing, and a wrong runtime costs the more.
_LONG_ENOUGH = 100
# Tasks that wait for each other's slot or failure are worth no smaller gain.
_LEAST_GAIN = 0.02


def best(
    jobs: Jobs, slots: int, overhead: float, demands: Demands, warn: Callable[[str], None]
) -> Jobs:
    known = [t.profile.runtime for t in jobs.flow.tasks if t.profile.runtime is not None]
    guess = statistics.median(known) if known else _UNKNOWN_RUNTIME
    if lacking := len(jobs.flow.tasks) - len(known):
        warn(f"--merge auto takes {guess:g} s for the tasks without a runtime, {lacking:,} in all.")
    bands = _Bands(jobs, jobs.runtimes(guess), slots, overhead, demands)
    chosen, soonest = jobs, makespan(jobs, slots, overhead, guess) * (1 - _LEAST_GAIN)
    for cut in dict.fromkeys(bands.cut(patience) for patience in (-math.inf, 0, 1, math.inf)):
        candidate = jobs.merged(bands.groups(cut))
        if (seconds := makespan(candidate, slots, overhead, guess)) < soonest:
            chosen, soonest = candidate, seconds
    return chosen


def makespan(jobs: Jobs, slots: int, overhead: float, guess: float = 0) -> float:
    """If jobs start in the order in which they become ready, and each costs an overhead."""
    runtimes, children = jobs.runtimes(guess), graph.children_of(jobs.parents)
    waiting = [len(each) for each in jobs.parents]
    earliest, last = [0.0] * len(waiting), 0.0
    ready = [(0.0, job) for job, count in enumerate(waiting) if not count]
    cores = [min(slots, _cores(jobs, job)) for job in range(len(waiting))]
    free = [0.0] * min(slots, sum(cores))
    while ready:
        moment, job = heapq.heappop(ready)
        end = max(moment, *(heapq.heappop(free) for _ in range(cores[job])))
        end += overhead + runtimes[job]
        last = max(last, end)
        for _ in range(cores[job]):
            heapq.heappush(free, end)
        for child in children[job]:
            earliest[child] = max(earliest[child], end)
            waiting[child] -= 1
            if not waiting[child]:
                heapq.heappush(ready, (earliest[child], child))
    return last


def _cores(jobs: Jobs, job: int) -> int:
    return max(task.profile.cores for task in jobs.tasks(job))


class _Bands:
    def __init__(
        self, jobs: Jobs, runtimes: Sequence[float], slots: int, overhead: float, demands: Demands
    ) -> None:
        self._jobs, self._runtimes, self._slots, self._overhead = jobs, runtimes, slots, overhead
        self._rows: list[list[int]] = [[] for _ in range(max(jobs.levels) + 1)]
        # Jobs merge only if they would be placed alike.
        kinds: dict[Hashable, int] = {}
        self._kinds = []
        for job, level in enumerate(jobs.levels):
            self._rows[level].append(job)
            tasks = jobs.tasks(job)
            kind = (
                tasks[0].site,
                _cores(jobs, job),
                frozenset(item for task in tasks for item in task.profile.condor.items()),
                frozenset(task.profile.category for task in tasks),
                any(task.profile.requests.get("request_gpus") for task in tasks),
                frozenset(name for task in jobs.all[job].members for name in demands.get(task, ())),
            )
            self._kinds.append(kinds.setdefault(kind, len(kinds)))

    def cut(self, patience: float) -> tuple[int, ...]:
        """Each band's first level. A level joins it at a loss of under `patience` overheads."""
        starts, strands = [0], graph.Partition()
        weights = {job: self._runtimes[job] for job in self._rows[0]}
        total, heaviest = sum(weights.values()), max(weights.values())
        for level, row in enumerate(self._rows[1:], 1):
            own = {job: self._runtimes[job] for job in row}
            work, longest = sum(own.values()), max(own.values())
            apart = self._span(total, heaviest) + self._overhead + self._span(work, longest)
            alike = True
            weights |= own
            for parent, job in self._edges(row, starts[-1]):
                alike &= self._kinds[parent] == self._kinds[job]
                if (kept := strands.find(parent)) != (absorbed := strands.find(job)):
                    strands.join(kept, absorbed)
                    weights[kept] += weights.pop(absorbed)
                    heaviest = max(heaviest, weights[kept])
            total, heaviest = total + work, max(heaviest, longest)
            if not (alike and self._span(total, heaviest) - apart < patience * self._overhead):
                starts.append(level)
                strands, weights, total, heaviest = graph.Partition(), own, work, longest
        return tuple(starts)

    def groups(self, starts: Sequence[int]) -> Iterator[Group]:
        for start, end in zip(starts, [*starts[1:], len(self._rows)], strict=True):
            band, number = [job for row in self._rows[start:end] for job in row], 0
            partition = graph.Partition()
            for parent, job in self._edges(band, start):
                partition.join(parent, job)
            by_kind: dict[int, dict[int, list[int]]] = {}
            for job in band:
                by_kind.setdefault(self._kinds[job], {}).setdefault(partition.find(job), []).append(
                    job
                )
            for strands in by_kind.values():
                for parts in self._share(list(strands.values())):
                    if len(parts) > 1:
                        yield Group(f"L{start}_{(number := number + 1)}", parts)

    def _share(self, strands: Sequence[list[int]]) -> Iterator[list[int]]:
        weights = [sum(self._runtimes[job] for job in strand) for strand in strands]
        width = max(1, self._slots // _cores(self._jobs, strands[0][0]))
        longest = _LONG_ENOUGH * max(self._overhead, 1e-6)
        waves = max(1, math.ceil(sum(weights) / width / longest))
        for chosen in packing.lightest_first(weights, width * waves):
            parts = sorted(job for strand in chosen for job in strands[strand])
            yield sorted(parts, key=self._jobs.levels.__getitem__)

    def _edges(self, jobs: Sequence[int], start: int) -> Iterator[tuple[int, int]]:
        """Those into these jobs from the level `start` and later."""
        parents, levels = self._jobs.parents, self._jobs.levels
        return ((p, job) for job in jobs for p in parents[job] if levels[p] >= start)

    def _span(self, total: float, heaviest: float) -> float:
        return max(heaviest, total / self._slots)
