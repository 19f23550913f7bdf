"""What a run has to put up with: faults, and slow links."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import product
from typing import Any

from provision.daily import targets
from provision.errors import InputError, ProvisionError
from provision.layout import Layout
from provision.lifecycle import daemons
from provision.nodes import Node
from provision.remote.shell import UnreachableError, in_parallel
from provision.schema import unknown
from provision.services import Bench
from provision.spec import Spec
from provision.tenancy import Tenancy


@dataclass(frozen=True)
class Fault:
    at: float
    # kill, stop or restart.
    action: str
    target: str
    on: str | None


@dataclass(frozen=True)
class Link:
    between: tuple[str, str]
    # In each direction: seconds, and bits a second.
    delay: float | None
    rate: int | None


class Storm:
    """Carries out faults, each at its time after `begin`."""

    def __init__(self, tenancy: Tenancy, faults: Sequence[Fault]) -> None:
        self._tenancy = tenancy
        self._ended = threading.Event()
        self._threads = [
            threading.Thread(target=self._strike, args=[f], daemon=True) for f in faults
        ]
        # Each with its `node`, and `seconds` if the run lasted that long.
        self.log: list[dict[str, Any]] = []

    def begin(self) -> None:
        self._began = time.monotonic()
        for thread in self._threads:
            thread.start()

    def end(self, *, wait: bool) -> None:
        self._ended.set()
        for thread in self._threads:
            if wait and thread.is_alive():
                thread.join()

    def _strike(self, fault: Fault) -> None:
        tenancy = self._tenancy
        # The last, as a role's first node may be a master or a seed.
        placed = targets.daemons(tenancy.state, fault.target, fault.on)
        node = list(next(iter(placed.values())))[-1]
        entry: dict[str, Any] = {"at": fault.at, fault.action: fault.target, "node": node.name}
        self.log.append(entry)
        if self._ended.wait(fault.at):
            return
        entry["seconds"] = round(time.monotonic() - self._began, 3)
        chosen = targets.daemons(tenancy.state, fault.target, node.name)
        try:
            if fault.action == "kill":
                daemons.kill(tenancy, chosen, "KILL")
            else:
                (daemons.stop if fault.action == "stop" else daemons.restart)(tenancy, chosen)
        except ProvisionError as error:
            entry["error"] = f"cannot {fault.action} {fault.target} on {node.name}: {error}"


class Weather:
    def __init__(self, tenancy: Tenancy, bench: Bench) -> None:
        self._tenancy, self._bench = tenancy, bench

    @contextmanager
    def storm(self, faults: Sequence[Fault]) -> Iterator[Storm]:
        storm = Storm(self._tenancy, faults)
        try:
            yield storm
        except BaseException:
            storm.end(wait=False)
            raise
        storm.end(wait=True)

    @contextmanager
    def shaped(self, links: Sequence[Link]) -> Iterator[None]:
        """Of two rules for one pair of nodes, the first counts."""
        peers: dict[Node, dict[Node, Link]] = {}
        for link in links:
            ends = [targets.nodes(self._tenancy.state, role) for role in link.between]
            for one, other in (*product(*ends), *product(*reversed(ends))):
                if one != other:
                    peers.setdefault(one, {}).setdefault(other, link)

        def shape(node: Node) -> None:
            own = [
                {"peer": peer.address, "delay": link.delay, "rate": link.rate}
                for peer, link in peers[node].items()
            ]
            try:
                self._bench.call(node, "shaping.shape", links=own)
            except UnreachableError:
                raise
            except ProvisionError as error:
                hint = "`network` takes root and htb, and `delay` also the kernel's netem."
                raise InputError(str(error), hint=hint) from None

        def unshape(node: Node) -> None:
            with suppress(ProvisionError):
                self._bench.call(node, "shaping.unshape")

        try:
            in_parallel(shape, peers)
            yield
        finally:
            in_parallel(unshape, peers)


def require_target(spec: Spec, target: str, roles: Sequence[str]) -> None:
    """Raise ValueError unless one of these roles has such a daemon."""
    layout = Layout(spec.services, {role: [role] for role in spec.resources})
    names = targets.names_of(spec.services, [d for r in spec.resources for d in layout.daemons(r)])
    if not names:
        raise ValueError("the cluster has no service with daemons")
    if target not in names:
        raise ValueError(unknown("service or daemon", target, [n for n in names if "." not in n]))
    if not any(daemon in names[target] for role in roles for daemon in layout.daemons(role)):
        raise ValueError(f"there is no {target} on {', '.join(roles)}")
