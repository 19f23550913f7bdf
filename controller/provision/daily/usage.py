"""Add capacity and use to a verdict on health."""

from contextlib import suppress
from dataclasses import replace

from provision.errors import ProvisionError
from provision.health import ServiceStatus, Status
from provision.remote.shell import in_parallel
from provision.services import Service
from provision.tenancy import Tenancy


def with_usage(tenancy: Tenancy, status: Status) -> Status:
    silent = {node.name for node in status.nodes if not node.daemons}

    def measure(service: Service) -> ServiceStatus:
        found, bench = status.services[service.name], tenancy.bench(service.name)
        # The verdict already says which daemon does not answer.
        with suppress(ProvisionError):
            if bench.members and bench.master.name not in silent:
                return replace(
                    found, usage=service.usage(bench), ownership=service.ownership(bench)
                )
        return found

    measured = in_parallel(measure, tenancy.state.spec.services.chosen)
    return replace(status, services=dict(zip(status.services, measured, strict=True)))
