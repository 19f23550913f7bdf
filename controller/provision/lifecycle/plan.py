"""What `up` would do."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from provision.layout import Layout
from provision.lifecycle.settle import distribute
from provision.tenancy import Tenancy


@dataclass(frozen=True)
class Plan:
    name: str
    provider: str
    request: str | None
    # Role → node names, where the hosts are known without reserving.
    roles: dict[str, list[str]] | None
    # Service → its `version`, `source`, and the `daemons` of each node role.
    services: dict[str, dict[str, Any]]
    playbooks: list[Path]


def plan(tenancy: Tenancy) -> Plan:
    spec, provider = tenancy.spec, tenancy.provider
    roles = None
    if offered := provider.offer():
        distribution = distribute(tenancy, offered, failures={})
        roles = {role: [host.name for host in hosts] for role, hosts in distribution.roles.items()}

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
    return Plan(
        spec.name, spec.provider.type, provider.request(), roles, services, [*spec.playbooks]
    )
