"""What `up` would do."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from provision.layout import Layout
from provision.lifecycle.settle import distribute
from provision.lifecycle.survey import to_see_first, warn_of_gaps
from provision.tenancy import Tenancy


@dataclass(frozen=True)
class Plan:
    name: str
    provider: str
    request: str | None
    # Role → node names, where the hosts are known without reserving.
    roles: dict[str, list[str]] | None
    # Role → node → cores granted, or None for a whole host of unknown size.
    cores: dict[str, dict[str, int | None]] | None
    # Service → its `version`, `source`, and the `daemons` of each node role.
    services: dict[str, dict[str, Any]]
    playbooks: list[Path]


def plan(tenancy: Tenancy, *, offline: bool = False) -> Plan:
    spec, provider = tenancy.spec, tenancy.provider
    if not offline:
        provider.review()
    cores = _cores(tenancy)
    roles = {role: list(nodes) for role, nodes in cores.items()} if cores else None

    layout = Layout(spec.services, {role: [role] for role in spec.resources})
    services: dict[str, dict[str, Any]] = {}
    if java := spec.services.java:
        services["java"] = {"version": java.version, "source": java.source, "daemons": {}}
    for service in spec.services.packaged:
        daemons = {
            role: [daemon.name for daemon in layout.daemons(role) if daemon.product == service.name]
            for role in spec.resources
        }
        services[service.name] = {
            "version": service.release,
            "source": service.source,
            "daemons": {role: names for role, names in daemons.items() if names},
        }
    request = provider.request()
    return Plan(spec.name, spec.provider.type, request, roles, cores, services, [*spec.playbooks])


def _cores(tenancy: Tenancy) -> dict[str, dict[str, int | None]] | None:
    if not (offered := tenancy.provider.offer()):
        return None
    warn_of_gaps(tenancy, offered)
    distribution = distribute(tenancy, offered, failures={})
    if to_see_first(tenancy, offered):
        tenancy.progress.note("The roles depend on cores or distances that `up` will measure.")
        return None
    return distribution.cores
