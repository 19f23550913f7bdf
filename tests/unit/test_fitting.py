"""From the file and a site's hardware to OAR's request."""

import pytest

from provision import InputError
from provision.nodes import Host, Node
from provision.placement import Demand, assign
from provision.providers.testbed import OarSpec
from provision.providers.testbed.disks import refuse_to_erase_kept
from provision.providers.testbed.fitting import Hardware
from provision.providers.testbed.site import Machine


def cluster(name, switches, cores=8, **traits):
    usual = {"exotic": False, "queues": ["default"], "max_walltime": None, "can_deploy": True}
    return [
        Machine(
            Host(f"{name}-{rank}.site.example", cluster=name, switch=switch, capacity=cores),
            is_free=True,
            disks="",
            network="",
            **usual | traits,
        )
        for rank, switch in enumerate(switches, 1)
    ]


COMMON = cluster("alpha", "aaaabb", interfaces={"eth1": "eno2"}) + cluster("beta", "cc", cores=32)
ODD = [
    *cluster("arm", "d", exotic=True, max_walltime=7200),
    *cluster("gpu", "e", queues=["admin", "production"]),
    *cluster("old", "f", can_join_vlan=False),
]


def fit(resources, machines=COMMON, **keys):
    resources = {role: (Demand.model_validate(each),) for role, each in resources.items()}
    demands = [each for (each,) in resources.values()]
    hardware = Hardware(machines, OarSpec(type="oar", **keys), demands)
    possible = assign(resources, hardware.hosts, strict=True)
    assert not possible.shortfalls
    return hardware.fit(possible)


def request(*arguments, **keys):
    return "+".join(str(part) for part, _ in fit(*arguments, **keys).parts)


CLOSE = {"topology": "best_proximity"}


@pytest.mark.parametrize(
    ("resources", "expected"),
    [
        ({"m": 1, "w": 2}, "/host=3"),
        ({"m": 1, "w": {"count": 2, "cluster": "beta"}}, "{cluster='beta'}/host=2+/host=1"),
        ({"w": {"count": 1, "cluster": "beta", "spare": 5}}, "{cluster='beta'}/host=2"),
        ({"w": {"nodes": ["beta-1"]}}, "{host IN ('beta-1.site.example')}/host=1"),
        (
            {"w": {"count": 3, **CLOSE}, "m": {"nodes": ["alpha-2"]}},
            "{host IN ('alpha-2.site.example')}/host=1+/switch=1/host=3",
        ),
        ({"w": {"count": 4, **CLOSE}}, "/switch=1/host=4"),
        ({"w": {"count": 4, "spare": 1, **CLOSE}}, "/cluster=1/host=5"),
        ({"w": {"count": 5, "cluster": "alpha", **CLOSE}}, "{cluster='alpha'}/host=5"),
        ({"w": {"count": 7, **CLOSE}}, "/host=7"),
        ({"m": 1, "w": {"count": 2, "near": "m", **CLOSE}}, "/switch=1/host=3"),
        ({"w": {"cores": 20, "topology": "single_host"}}, "{cluster='beta'}/host=1"),
        ({"w": {"cores": 20, "cluster": "alpha"}}, "{cluster='alpha'}/host=3"),
    ],
)
def test_oar_is_asked_for_what_it_can_express(resources, expected):
    assert request(resources) == expected


def test_a_disk_that_one_role_keeps_is_not_formatted_for_another():
    host = Host("a-2", disks=(("disk1", "/dev/x"),))
    resources = {"archive": (Demand(nodes=["a-1", "a-2"], disks=["disk1"]),)}
    with pytest.raises(InputError, match="scratch would format disk1 of a-2, which archive keeps"):
        refuse_to_erase_kept(
            Node(host, "scratch", "a-2", None, "/"), {"disk1": "format"}, resources
        )


def test_any_host_means_any_that_suits():
    assert request({"w": 2}, COMMON + ODD, image="i", vlan="routed") == (
        "{cluster NOT IN ('arm','gpu','old')}/host=2"
    )


def test_a_job_is_exotic_only_for_a_cluster_that_the_file_names():
    assert not fit({"w": 9}, COMMON + ODD).exotic
    assert fit({"w": {"count": 1, "cluster": "arm"}}, COMMON + ODD).exotic


@pytest.mark.parametrize(
    ("demand", "keys", "cause"),
    [
        ({"cluster": "alhpa"}, {}, "did you mean 'alpha'?"),
        ({"nodes": ["beta-3"]}, {}, "no node 'beta-3' is in service; did you mean 'beta-"),
        ({"cluster": "arm"}, {"walltime": "3h"}, "arm allows a walltime of 2:00:00, not 3:00:00"),
        (
            {"cluster": "beta", "disks": "disk1"},
            {},
            "no node has disk1; beta-1.site.example offers",
        ),
        ({"cluster": "gpu"}, {}, "gpu is in the queue production, not default"),
        ({"cluster": "beta"}, {"queue": "abaca"}, "beta is in the queue default, not production"),
        ({"cluster": "old"}, {"image": "i", "vlan": "routed"}, "old cannot join a VLAN"),
        (
            {"cluster": "alpha"},
            {"image": "i", "networks": {"data": {"interface": "eth2"}}},
            "alpha has no eth2 for a VLAN; its spare interfaces are: eth1",
        ),
    ],
)
def test_what_the_hardware_rules_out_is_named(demand, keys, cause):
    with pytest.raises(InputError) as refusal:
        fit({"w": {"count": 1, **demand}}, COMMON + ODD, **keys)
    assert cause in str(refusal.value)
