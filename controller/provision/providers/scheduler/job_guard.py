"""Refuse every connection to a node whose job has ended, as the node may be someone else's."""

import math
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from provision.errors import ProvisionError
from provision.nodes import Route
from provision.providers.base import ExtraJob, ReservationStore, SchedulerJob, why_not_ours
from provision.providers.scheduler.clocks import Stopwatch
from provision.remote.errors import UnreachableError
from provision.remote.ssh import Ssh

# How long an answer of the scheduler is trusted: within the walltime, and after it.
TRUST_SECONDS = 30
OVERTIME_SECONDS = 2


@dataclass(frozen=True)
class GuardedSsh(Ssh):
    """An `Ssh` that asks a `JobGuard` before each use of a connection to a node."""

    check: Callable[[Route], None] = field(kw_only=True, compare=False)

    def require_access(self, route: Route) -> None:
        if route.transient:
            self.check(route)


class JobGuard:
    """Caches the scheduler's last answer, and checks each connection against it."""

    def __init__(
        self,
        record: ReservationStore,
        ask: Callable[[], tuple[SchedulerJob | None, Sequence[ExtraJob]]],
    ) -> None:
        """`ask` returns the cluster's job, and the extra jobs that have ended."""
        self._record = record
        self._ask = ask
        self._lock = threading.Lock()
        self._job: SchedulerJob | None = None
        self._ended: Sequence[ExtraJob] = ()
        self._asked_about: object = None
        self._since_answer = self._since_attempt = Stopwatch()

    def refresh(self) -> SchedulerJob | None:
        """Ask the scheduler now, and return the cluster's job."""
        self._job, self._ended = self._ask()
        self._asked_about = self._jobs
        self._since_answer = self._since_attempt = Stopwatch()
        return self._job

    def check(self, route: Route) -> None:
        with self._lock:
            self._refresh_if_stale()
        record = self._record
        if not (self._job and self._job.running):
            job = record.reservation.job if record.reservation else None
            raise ProvisionError(
                why_not_ours(job, self._job), hint="`provision up` waits, or reserves again."
            )
        names = {node.name for node in (*record.nodes, *record.former) if node.host.route == route}
        for extra_job in self._ended:
            if names.intersection(extra_job.hosts):
                raise UnreachableError(
                    f"job {extra_job.job} has ended, so {route.host} is no longer ours; "
                    "`provision up` replaces it"
                )

    @property
    def _jobs(self) -> object:
        reservation = self._record.reservation
        return reservation and (
            reservation.job,
            reservation.sites,
            [each.key for each in reservation.extra_jobs],
        )

    def _refresh_if_stale(self) -> None:
        left = self._job.seconds_left if self._job else None
        # After a sleep of unknown length, the job's time may be up.
        is_overtime = left is not None and _seconds(self._since_answer) >= left
        is_known = self._asked_about == self._jobs
        trust = OVERTIME_SECONDS if is_overtime else TRUST_SECONDS
        if is_known and _seconds(self._since_attempt) < trust:
            return
        try:
            self.refresh()
        except ProvisionError:
            # Within its walltime, a job outlives a scheduler that does not answer.
            if is_overtime or not is_known:
                raise
            self._since_attempt = Stopwatch()


def _seconds(stopwatch: Stopwatch) -> float:
    return math.inf if (elapsed := stopwatch.elapsed()) is None else elapsed
