"""The hosts that may reach a cluster's services."""

from __future__ import annotations

import ipaddress
import re
import socket
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from .catalog import Product, catalog

if TYPE_CHECKING:
    from .variables import Variables


def checked(entry: str) -> str:
    """An address, a network or a host's name, in the form that every reader takes."""
    with suppress(ValueError):
        network = ipaddress.ip_network(entry, strict=False)
        return str(network.network_address if network.num_addresses == 1 else network)
    if not re.fullmatch(r"([A-Za-z0-9][A-Za-z0-9-]*\.)*[A-Za-z][A-Za-z0-9-]*", entry):
        raise ValueError(
            f"{entry!r} should be an address, a network such as 10.1.0.0/16, or a name"
        )
    return entry


def cluster_hosts(variables: Variables, product: Product) -> Iterator[str]:
    """Those of every product, as their jobs use each other."""
    own = {host for group in product.groups for host in variables.hosts(f"{product.name}_{group}")}
    for each in catalog().values():
        for group in (*each.groups, "clients"):
            for host in variables.hosts(f"{each.name}_{group}"):
                theirs = variables.of(host)
                seen = theirs.get("provision_node") or {}
                named = theirs.get("provision_address") or theirs.get("ansible_host") or host
                yield str(seen.get("address") or named)
                # A call may leave by another of its networks.
                yield from seen.get("ips", ()) if host in own else ()


def controller_address(towards: str) -> list[str]:
    """None if this machine has no route there. No packet is sent."""
    with suppress(OSError), socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        probe.connect((towards, 9))
        return [probe.getsockname()[0]]
    return []
