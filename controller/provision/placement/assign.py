"""Deal hosts to roles, and say how the result compares with the request."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from provision.nodes import Host
from provision.placement.demand import Demand, Resources


@dataclass
class Share:
    """What one demand got."""

    role: str
    demand: Demand
    needed: int
    granted: int = 0
    hosts: list[Host] = field(default_factory=list)

    def accepts(self, host: Host) -> bool:
        return self.demand.cluster in (None, host.cluster)

    @property
    def is_met(self) -> bool:
        return self.granted >= self.needed


@dataclass(frozen=True)
class Distribution:
    shares: Sequence[Share]

    HEADER = ("Role", "Cluster", "Asked", "Needed", "Got", "Nodes")

    @property
    def roles(self) -> dict[str, list[Host]]:
        roles: dict[str, list[Host]] = {}
        for share in self.shares:
            roles.setdefault(share.role, []).extend(share.hosts)
        return roles

    @property
    def hosts(self) -> list[Host]:
        return [replace(host, role=share.role) for share in self.shares for host in share.hosts]

    @property
    def shortfalls(self) -> list[str]:
        return [
            f"{share.role} got {share.granted} of the {share.needed} nodes that it needs"
            + (f" from {share.demand.cluster}" if share.demand.cluster else "")
            for share in self.shares
            if not share.is_met
        ]

    @property
    def rows(self) -> list[list[str]]:
        return [
            [
                share.role,
                share.demand.cluster or "any",
                *map(str, (share.demand.count, share.needed, share.granted)),
                ", ".join(host.name for host in share.hosts),
            ]
            for share in self.shares
        ]


def assign(resources: Resources, hosts: Iterable[Host], *, strict: bool) -> Distribution:
    """Hosts keep the roles that they hold. Then every `min` is met, and the rest dealt round."""
    shares = [
        Share(role, demand, needed=demand.count if strict else demand.min)
        for role, demands in resources.items()
        for demand in demands
    ]
    # Those that name a cluster go first, or the others would take their hosts.
    choosiest_first = sorted(shares, key=lambda share: share.demand.cluster is None)

    free = []
    for host in sorted(hosts, key=lambda host: _natural(host.name)):
        for share in choosiest_first:
            if (
                share.role == host.role
                and share.accepts(host)
                and share.granted < share.demand.count
            ):
                share.hosts.append(host)
                share.granted += 1
                break
        else:
            free.append(host)

    _grant(shares, free)
    for share in choosiest_first:
        chosen = _choose(share, [host for host in free if share.accepts(host)])
        share.hosts += chosen
        taken = {host.name for host in chosen}
        free = [host for host in free if host.name not in taken]
    return Distribution(shares)


def _grant(shares: list[Share], free: list[Host]) -> None:
    """Settle the numbers before any host is picked. The key None counts all free hosts."""
    left = Counter(host.cluster for host in free)
    left[None] = len(free)

    def give(share: Share, limit: int) -> bool:
        pools = {None, share.demand.cluster}
        if share.granted >= limit or not all(left[pool] for pool in pools):
            return False
        left.subtract(pools)
        share.granted += 1
        return True

    for share in shares:
        while give(share, share.demand.min):
            pass
    by_role: dict[str, list[Share]] = {}
    for share in shares:
        by_role.setdefault(share.role, []).append(share)
    waiting = list(by_role.values())
    while waiting:
        waiting = [role for role in waiting if any(give(s, s.demand.count) for s in role)]


def _choose(share: Share, candidates: list[Host]) -> list[Host]:
    if share.demand.topology == "best_proximity":
        # Beside the hosts that it has, else under the fullest switch of the fullest cluster.
        held = {(host.cluster, host.switch) for host in share.hosts}
        switches = Counter((host.cluster, host.switch) for host in candidates)
        clusters = Counter(host.cluster for host in candidates)
        wanted = share.granted - len(share.hosts)
        candidates = sorted(
            candidates,
            key=lambda host: (
                (host.cluster, host.switch) not in held,
                switches[host.cluster, host.switch] < wanted,
                (-clusters[host.cluster], host.cluster or ""),
                (-switches[host.cluster, host.switch], host.switch or ""),
            ),
        )
    return candidates[: share.granted - len(share.hosts)]


def _natural(name: str) -> tuple[list[str | int], str]:
    """Sorts node-2 before node-10."""
    parts = re.split(r"([0-9]+)", name)
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name
