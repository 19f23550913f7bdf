"""Who founded a Cassandra ring, worked out from one look at each of its nodes. Pure.

The founders are the nodes that started the ring, together and empty. Each node keeps their list,
since their tokens follow from it and later nodes must fetch their data as they join.
"""

from __future__ import annotations

from collections.abc import Container, Iterable, Mapping, Sequence
from itertools import zip_longest
from typing import Any

Facts = Mapping[str, Any]
Hostvars = Mapping[str, Facts]
PLACE = ("cassandra_datacenter", "cassandra_rack")
_SEEDS = 3


def sum_up(nodes: Sequence[Facts], batch: Container[str], places: Hostvars) -> dict[str, Any]:
    """For the surveys of the ring's nodes, and the `PLACE` variables of the inventory's hosts."""
    records = (node["records"].get("cassandra_ring") for node in nodes)
    return {
        "addresses": {node["host"]: node["address"] for node in nodes},
        "places": places if any(map(any, (each.values() for each in places.values()))) else {},
        "recorded": next((record["founders"] for record in records if record), None),
        "holders": [node["host"] for node in nodes if "cassandra" in node["data_versions"]],
        "starters": ring_order([node["host"] for node in nodes if node["host"] in batch], places),
        "silent": next(
            ({"host": n["host"], "why": n["silent"]} for n in nodes if "silent" in n), None
        ),
    }


def seen_from(node: Facts, ring: Facts) -> dict[str, Any]:
    """The ring as one node's settings need it."""
    host, addresses, places = node["host"], ring["addresses"], ring["places"]
    if record := node["records"].get("cassandra_ring"):
        founders = record["founders"]
    elif ring["holders"]:
        # An empty node joins a ring that has data as a latecomer, even if it once was a founder.
        founders = [each for each in ring["recorded"] or () if each != host] or ring["holders"]
    else:
        founders = ring["starters"] if ring["recorded"] is None else ring["recorded"]
    # A seed fetches no data as it joins, so a newcomer must never be one.
    seeds = [each for each in founders if each in addresses] or ring["holders"][:1] or [*addresses]
    local = same_datacenter(list(addresses), host, places)
    return {
        "founders": founders,
        "seeds": [addresses[each] for each in seeds[:_SEEDS]],
        "places": places,
        "local_racks": len({places.get(each, {}).get("cassandra_rack") for each in local}),
        "is_first": host in ring["starters"][:1],
        # A host that may belong to a ring of which no other knows.
        "in_doubt": ring["silent"] if ring["recorded"] is None and not record else None,
    }


def ring_order(nodes: list[str], hostvars: Hostvars) -> list[str]:
    """Data centres alternate, to spread the seeds, and racks within them, to spread replicas."""
    datacenters: dict[Any, dict[Any, list[str]]] = {}
    for node in nodes:
        racks = datacenters.setdefault(hostvars.get(node, {}).get("cassandra_datacenter"), {})
        racks.setdefault(hostvars.get(node, {}).get("cassandra_rack"), []).append(node)
    return _alternate(_alternate(racks.values()) for racks in datacenters.values())


def _alternate(lists: Iterable[list[str]]) -> list[str]:
    return [node for row in zip_longest(*lists) for node in row if node is not None]


def same_datacenter(nodes: list[str], node: str, hostvars: Hostvars) -> list[str]:
    """Those in a node's data centre. One that has left the inventory is taken to be."""
    own = hostvars.get(node, {}).get("cassandra_datacenter")
    return [n for n in nodes if n not in hostvars or hostvars[n].get("cassandra_datacenter") == own]
