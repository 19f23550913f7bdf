"""A cluster in a sweep's hands. A mark beside its record tells a resumed sweep whose it is."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Literal

from filelock import FileLock, Timeout
from pydantic import BaseModel

from provision import paths, stored
from provision.errors import InputError, ProvisionError
from provision.lifecycle.testbed import remote_jobs
from provision.spec import Spec
from provision.state import Store
from provision.tenancy import Tenancy

# No cluster, a stopped one, or one that has or awaits its nodes.
Found = Literal["nothing", "stopped", "held"]


class _Mark(BaseModel):
    format: Literal[1] = 1
    found: Found
    may_wipe: bool


class Loan:
    def __init__(self, store: Store, tenancy: Callable[[], Tenancy]) -> None:
        self._store, self._tenancy = store, tenancy
        hint = "Remove it; the sweep then takes the cluster and its data for yours."
        mark = stored.read(_Mark, store.loan, if_damaged=hint) if store.loan.exists() else None
        self._earlier, self.is_resumed = mark, bool(mark)
        # Whether whatever the services hold may go.
        self.may_wipe = (
            mark.may_wipe and not store.loan_visited.exists() if mark else self.found == "nothing"
        )

    @cached_property
    def found(self) -> Found:
        """What there was before the sweep first touched it."""
        if self._earlier:
            return self._earlier.found
        tenancy = self._tenancy()
        if not tenancy.provider.request():
            is_stopped = tenancy.state.phase == "down"
            return "nothing" if not tenancy.nodes else "stopped" if is_stopped else "held"
        if self._store.read():
            return "held" if tenancy.provider.lease() else "nothing"
        # `up` would take up a job that was made from another machine.
        is_there = any(job.name == self._store.name for job in remote_jobs(tenancy))
        return "held" if is_there or tenancy.provider.keeps_job else "nothing"

    @property
    def recorded(self) -> Spec | None:
        """What the nodes were last made, if there are any."""
        tenancy = self._tenancy()
        return tenancy.state.spec if tenancy.has_nodes() else None

    def ends(self) -> float:
        """When the nodes go, in seconds of the epoch, as the scheduler says now."""
        tenancy = self._tenancy()
        if not tenancy.reservation:
            return math.inf
        if not (lease := tenancy.provider.lease()):
            return 0
        return lease.ends.timestamp() if lease.running and lease.ends else math.inf

    def users_data(self) -> list[str]:
        """In words. A service that can't be asked may hold some."""
        tenancy = self._tenancy()
        if self.may_wipe or not tenancy.has_nodes():
            return []
        found = {holder.service: f"{holder.service}'s data" for holder in tenancy.state.holders}
        for service in tenancy.state.spec.services.supervised:
            try:
                found[service.name] = service.users_data(tenancy.bench(service.name)) or ""
            except ProvisionError:
                found[service.name] = f"whatever is in {service.name}, which does not answer"
        return list(filter(None, found.values()))

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        lock = FileLock(paths.home() / "locks" / f"{self._store.name}.sweep.lock")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            raise InputError(
                f"another sweep is using the cluster {self._store.name}",
                hint="Wait for it, or give this one's cluster another `name`.",
            ) from None
        try:
            yield
        finally:
            lock.release()

    def mark(self) -> None:
        mark = _Mark(found=self.found, may_wipe=self.may_wipe)
        paths.write_atomically(self._store.loan, mark.model_dump_json())
        self._store.loan_visited.unlink(missing_ok=True)

    def unmark(self) -> None:
        self._store.loan.unlink(missing_ok=True)
