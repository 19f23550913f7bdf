"""Machines that the user already has."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from provision.nodes import Host
from provision.placement import DistanceSource
from provision.placement.demand import MOST_CORES
from provision.placement.names import expand, require_few, spellings
from provision.providers.base import Order, Provider, ProviderSpec, RemoteFolder
from provision.remote.ssh import Ssh, parse_destination
from provision.remote.visit import Visit
from provision.schema import Model
from provision.schema.values import File, Label, matching, one_or_more


def _destinations(pattern: str) -> str:
    for destination in expand(pattern):
        parse_destination(destination)
    return pattern


def _few(entries: Any) -> Any:
    """Before any range is expanded."""
    entries = one_or_more(entries)
    require_few(each.get("host") if isinstance(each, dict) else each for each in entries)
    return entries


class HostEntry(Model):
    host: Annotated[str, AfterValidator(_destinations)]
    address: Annotated[str, matching(r"[A-Za-z0-9.-]+", "should be a name or address")] | None = (
        None
    )
    site: Label | None = None
    cluster: Label | None = None
    switch: Label | None = None
    cores: Annotated[int, Field(ge=1, le=MOST_CORES)] | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, value: Any) -> Any:
        return {"host": value} if isinstance(value, str) else value


class SshSpec(ProviderSpec):
    type: Literal["ssh"]
    hosts: Annotated[tuple[HostEntry, ...], BeforeValidator(_few)]
    user: Annotated[str, matching(r"\w[\w.@-]*", "is not a login name")] | None = None
    key: File | None = None
    base_dir: RemoteFolder | None = None
    distances: DistanceSource | None = None

    @field_validator("hosts")
    @classmethod
    def _distinct(cls, entries: tuple[HostEntry, ...]) -> tuple[HostEntry, ...]:
        names = Counter(host.name for host in _hosts(entries, None))
        if repeated := [name for name, count in names.items() if count > 1]:
            raise ValueError(f"{repeated[0]} is listed more than once")
        return entries

    @property
    def host_names(self) -> Collection[str]:
        """Full and short."""
        return dict.fromkeys(n for host in _hosts(self.hosts, None) for n in spellings(host.name))

    def open(self, order: Order) -> Provider:
        return OwnHosts(self, order)


def _hosts(entries: tuple[HostEntry, ...], user: str | None) -> list[Host]:
    routes = [(entry, parse_destination(text)) for entry in entries for text in expand(entry.host)]
    return [
        Host(
            # Ansible would read a colon in a name as its port.
            name=route.host if route.port in (None, 22) else f"{route.host}-{route.port}",
            route=replace(route, user=route.user or user),
            address=entry.address,
            cluster=entry.cluster,
            switch=entry.switch,
            site=entry.site,
            capacity=entry.cores,
            cores=entry.cores,
        )
        for entry, route in routes
    ]


class OwnHosts(Provider):
    def __init__(self, spec: SshSpec, order: Order) -> None:
        super().__init__(order)
        self._hosts = _hosts(spec.hosts, spec.user)
        self.ssh = Ssh(order.folder, spec.key)

    def offer(self) -> list[Host]:
        return self._hosts

    def default_base_dir(self, visit: Visit) -> str:
        return "/var/lib/provision" if visit.login == "root" else "~/.local/share/provision"
