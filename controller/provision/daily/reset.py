"""Wipe a service's data and start it afresh."""

from contextlib import suppress

from provision.lifecycle.install import apply
from provision.nodes import Node
from provision.remote.shell import UnreachableError, in_parallel
from provision.services import Packaged
from provision.tenancy import Tenancy


def reset(tenancy: Tenancy, service: Packaged) -> None:
    state, bench = tenancy.state, tenancy.bench(service.name)
    own = {daemon.name for daemon in service.product.daemons}

    def wipe_former(node: Node) -> None:
        # With its old data, it could never join again.
        with suppress(UnreachableError):
            bench.ask(node, "operations.wipe")

    with tenancy.progress.phase(f"Wiping {service.product.title}"):
        # A silent node should stop this before any data has gone.
        in_parallel(lambda node: bench.call(node, "operations.running"), bench.members)
        tenancy.update(phase="failed")
        for other in state.spec.services.packaged:
            # They keep things in this service, which they set up as they start.
            if other != service and (
                names := [d for d, its in other.partners.items() if own & set(its)]
            ):
                theirs = bench.of(other.name)
                theirs.ask(theirs.master, "operations.stop", names=names)
        in_parallel(lambda node: bench.ask(node, "operations.wipe"), bench.members)
        in_parallel(wipe_former, state.former)
        service.wipe_elsewhere(bench)
    apply(tenancy, service)
    tenancy.update(phase=state.phase)
