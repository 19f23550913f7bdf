"""A cluster's state and its provider, for the length of one command."""

from functools import cached_property
from typing import Any

from provision.layout import Layout
from provision.progress import Progress
from provision.providers import Order, Provider, Reservation
from provision.services import Bench
from provision.spec import Spec
from provision.state import State, Store


class Tenancy:
    """`spec` is what the cluster should become; `state.spec` is what it was last made."""

    def __init__(self, store: Store, state: State, spec: Spec, progress: Progress) -> None:
        self.store = store
        self.state = state
        self.spec = spec
        self.progress = progress
        # Where the provider keeps its SSH settings and pinned keys.
        self.folder = store.folder

    @cached_property
    def provider(self) -> Provider:
        # A role's first node has the most daemons, as only it can be a master.
        firsts = Layout(self.spec.services, {role: [role] for role in self.spec.resources})
        order = Order(
            name=self.spec.name,
            resources=self.spec.resources,
            strict=self.spec.strict,
            memory_mb={role: firsts.least_memory_mb(role) for role in self.spec.resources},
            held=[node.host for node in (*self.state.former, *self.state.nodes)],
            folder=self.folder,
            ledger=self,
            progress=self.progress,
        )
        return self.spec.provider.open(order)

    def bench(self, service: str) -> Bench:
        state = self.state
        return Bench(service, self.provider.ssh, state.nodes, state.layout.groups, self.progress)

    def update(self, **changes: Any) -> None:
        self.state = self.state.model_copy(update=changes)
        self.store.write(self.state)

    @property
    def reservation(self) -> Reservation | None:
        return self.state.reservation

    def book(self, reservation: Reservation | None) -> None:
        if reservation and self.reservation and reservation.job == self.reservation.job:
            self.update(reservation=reservation)
            return
        # The last job's nodes are someone else's now.
        self.state = State(file=self.state.file, spec=self.spec, reservation=reservation)
        if reservation:
            self.store.write(self.state)
        else:
            self.store.forget()
