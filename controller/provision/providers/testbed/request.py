"""The testbed's naming rules. Pure."""

from collections import Counter
from collections.abc import Iterable

from provision.schema.times import clock

VLAN_TYPES = {"local": "kavlan-local", "routed": "kavlan", "global": "kavlan-global"}


def resource_request(
    counts: Iterable[tuple[str | None, int]], vlan: str | None, walltime: int
) -> str:
    """The `-l` string for so many hosts of each cluster, where None is any cluster."""
    totals: Counter[str | None] = Counter()
    for cluster, count in counts:
        totals[cluster] += count
    # OAR fills the parts in order, so the hosts that may be anywhere come last.
    anywhere = totals.pop(None, 0)
    parts = [f"{{type='{VLAN_TYPES[vlan]}'}}/vlan=1"] if vlan else []
    parts += [f"{{cluster='{cluster}'}}/host={count}" for cluster, count in totals.items() if count]
    parts += [f"/host={anywhere}"] if anywhere else []
    return f"{'+'.join(parts)},walltime={clock(walltime)}"


def name_in_vlan(host: str, vlan: int) -> str:
    short, dot, domain = host.partition(".")
    return f"{short}-kavlan-{vlan}{dot}{domain}"


def gateway_of(host: str, vlan: int) -> str:
    _, dot, domain = host.partition(".")
    return f"kavlan-{vlan}{dot}{domain}"
