"""Part with the nodes of additional jobs, by choice or because their job has ended."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from provision.errors import ProvisionError
from provision.nodes import Node, Route
from provision.providers.base import Addition, Order
from provision.providers.testbed.additions import Additions
from provision.remote import upkeep
from provision.remote.shell import UnreachableError, in_parallel
from provision.remote.ssh import Ssh


@dataclass(frozen=True)
class FencedSsh(Ssh):
    """Keeps every command off the nodes that have passed to someone else."""

    # The ended job of each such node.
    lost: dict[Route | None, int | None] = field(default_factory=dict, compare=False)

    def options(self, route: Route) -> list[str]:
        """Every connection is made with these, and so are Ansible's."""
        if route in self.lost:
            raise UnreachableError(
                f"job {self.lost[route]} has ended, so {route.host} is no longer ours; "
                "`provision up` replaces it"
            )
        return super().options(route)


@dataclass(frozen=True)
class Parting:
    order: Order
    additions: Additions
    ssh: FencedSsh

    def fence_off(self, ended: Sequence[Addition]) -> None:
        ledger, jobs = self.order.ledger, {name: each.job for each in ended for name in each.hosts}
        self.ssh.lost.update(
            {n.host.route: jobs[n.name] for n in (*ledger.nodes, *ledger.former) if n.name in jobs}
        )

    def write_off(self, ended: Sequence[Addition]) -> None:
        for each in ended:
            if lost := ", ".join(each.hosts):
                self.order.progress.warn(f"job {each.job} has ended, and took with it {lost}")
        self._give_back(ended)
        self.ssh.lost.clear()

    def trim(self, in_use: Collection[str]) -> list[str]:
        idle = [each for each in self.additions.recorded if set(each.hosts).isdisjoint(in_use)]
        hosts = {name for each in idle for name in each.hosts}
        if leaving := [node for node in self.order.ledger.former if node.name in hosts]:
            self.fence_off(self.additions.ended(self.additions.live()))
            in_parallel(self._clear, leaving)
        return self._release(idle)

    def retract(self) -> None:
        self._release([each for each in self.additions.recorded if each.key in self.additions.new])

    def _clear(self, node: Node) -> None:
        """As `down` does. The job may be plain, and imaging may spare the data's partition."""
        try:
            upkeep.purge(self.ssh, node)
        except ProvisionError as error:
            self.order.progress.warn(f"{node.name}: {error}")

    def _release(self, additions: Sequence[Addition]) -> list[str]:
        if not additions:
            return []
        ids = ", ".join(str(each.job) for each in additions)
        with self.order.progress.phase(f"Releasing job {ids}"):
            return self._give_back(additions)

    def _give_back(self, additions: Sequence[Addition]) -> list[str]:
        hosts = self.additions.give_back(additions)
        for name in hosts:
            # A later job may bring it back, with another key.
            self.ssh.unpin(name)
        return hosts
