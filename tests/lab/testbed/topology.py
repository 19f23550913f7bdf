"""The platform: its nodes, networks, accounts, names and addresses."""

from dataclasses import dataclass

DOMAIN = "lab.test"
ACCOUNTS = {"alice": 1000, "bob": 1001}
USER = "alice"
PREFIX_LENGTH = 16


@dataclass(frozen=True)
class Network:
    """The default network (id 0) or a VLAN, whose kind is its OAR resource type."""

    id: int
    kind: str

    @property
    def routed(self) -> bool:
        return self.kind != "kavlan-local"

    @property
    def bridge(self) -> str:
        return f"br{self.id}"

    @property
    def server(self) -> str:
        """The address of its name server: the router, or a local VLAN's gateway."""
        return self.address(1)

    def address(self, host: int) -> str:
        return f"10.{100 + self.id}.{host // 256}.{host % 256}"


DEFAULT = Network(0, "default")
VLANS = {
    vlan.id: vlan
    for vlan in (
        Network(1, "kavlan-local"),
        Network(4, "kavlan"),
        Network(5, "kavlan"),
        Network(14, "kavlan-global"),
    )
}
NETWORKS = [DEFAULT, *VLANS.values()]
LOCAL_VLANS = [vlan for vlan in VLANS.values() if not vlan.routed]


@dataclass(frozen=True)
class Host:
    """Anything with a name and, by its number, an address on each network."""

    name: str
    number: int

    def fqdn(self, network: Network = DEFAULT) -> str:
        suffix = "" if network == DEFAULT else f"-kavlan-{network.id}"
        return f"{self.name}{suffix}.{DOMAIN}"

    def address(self, network: Network = DEFAULT) -> str:
        return network.address(self.number)


@dataclass(frozen=True)
class Node(Host):
    cluster: str
    switch: str


ROUTER = Host("router", 1)
MIRROR = Host("mirror", ROUTER.number)
FRONTEND = Host("frontend", 2)
WORKSTATION = Host("workstation", 3)
GATEWAYS = {vlan: Host(f"kavlan-{vlan.id}", 100 + vlan.id) for vlan in LOCAL_VLANS}

_SWITCHES_BY_CLUSTER = {"alpha": ["sw-1"] * 4 + ["sw-2"] * 2, "beta": ["sw-3"] * 2}
NODES = [
    Node(f"{cluster}-{rank}", 256 * block + rank, cluster, switch)
    for block, (cluster, switches) in enumerate(_SWITCHES_BY_CLUSTER.items(), 1)
    for rank, switch in enumerate(switches, 1)
]
NODES_BY_FQDN = {node.fqdn(): node for node in NODES}


def zone() -> str:
    """Every name, as a hosts file. The first name of an address is its reverse."""
    services = (ROUTER, MIRROR, FRONTEND, WORKSTATION, *GATEWAYS.values())
    lines = [f"{host.address()} {host.fqdn()}" for host in (*services, *NODES)]
    lines += [
        f"{node.address(vlan)} {node.fqdn(vlan)} {node.name}-eth0-kavlan-{vlan.id}.{DOMAIN}"
        for vlan in VLANS.values()
        for node in NODES
    ]
    return "\n".join(lines) + "\n"


def resolv_conf(network: Network) -> str:
    return f"search {DOMAIN}\nnameserver {network.server}\n"
