"""Judge each service by using it."""

from dataclasses import dataclass

from provision import health
from provision.errors import ProvisionError
from provision.tenancy import Tenancy


@dataclass(frozen=True)
class Check:
    passed: bool
    detail: str


def check(tenancy: Tenancy) -> dict[str, Check]:
    state, ssh = tenancy.state, tenancy.provider.ssh
    status = health.examine(state, ssh, lease=None)
    checks = {}
    for service in state.spec.services.chosen:
        # A job would wait a long time for a daemon that is gone.
        needed = (name for name in (service.name, *service.uses) if name in status.services)
        if problems := [text for name in needed for text in status.services[name].problems]:
            checks[service.name] = Check(False, "; ".join(problems))
            continue
        try:
            with tenancy.progress.phase(f"Checking {service.product.title}"):
                checks[service.name] = Check(True, service.check(tenancy.bench(service.name)))
        except ProvisionError as error:
            checks[service.name] = Check(False, "\n".join(filter(None, [str(error), error.hint])))
    return checks
