from dataclasses import replace

from hypothesis import given
from hypothesis import strategies as st

from provision.nodes import Host
from provision.placement import Demand, assign


def hosts(**clusters):
    return [
        Host(f"{cluster}-{number}", cluster=cluster)
        for cluster, count in clusters.items()
        for number in range(1, count + 1)
    ]


def wanting(**roles):
    return {role: (Demand(**keys),) for role, keys in roles.items()}


def names(distribution):
    return {role: [host.name for host in each] for role, each in distribution.roles.items()}


def test_hosts_are_dealt_in_natural_order():
    dealt = names(assign(wanting(a={"count": 9}, b={"count": 2}), hosts(n=11), strict=True))
    assert dealt["b"] == ["n-10", "n-11"]


def test_every_min_comes_first_and_the_rest_goes_round():
    resources = wanting(a={"count": 9}, b={"count": 9, "min": 4}, c={"count": 9})
    dealt = assign(resources, hosts(n=8), strict=False)
    assert [share.granted for share in dealt.shares] == [2, 5, 1]
    assert dealt.shortfalls == []


def test_strict_needs_every_count():
    dealt = assign(wanting(a={"count": 3, "cluster": "x"}), hosts(x=2, y=5), strict=True)
    assert dealt.shortfalls == ["a got 2 of the 3 nodes that it needs from x"]


def test_a_role_that_takes_anything_leaves_the_named_cluster_alone():
    resources = wanting(anywhere={"count": 1}, choosy={"count": 2, "cluster": "a"})
    assert names(assign(resources, hosts(a=2, b=1), strict=True))["anywhere"] == ["b-1"]


def test_best_proximity_keeps_to_one_switch_if_it_can():
    wired = [replace(h, switch="small" if i < 2 else "big") for i, h in enumerate(hosts(n=5))]
    resources = wanting(a={"count": 3, "topology": "best_proximity"})
    assert names(assign(resources, wired, strict=True)) == {"a": ["n-3", "n-4", "n-5"]}


demands = st.integers(1, 5).flatmap(
    lambda count: st.builds(
        Demand,
        count=st.just(count),
        min=st.integers(0, count),
        cluster=st.sampled_from([None, "x", "y"]),
    )
)
requests = st.dictionaries(st.sampled_from("abcd"), st.tuples(demands), min_size=1)
sites = st.builds(hosts, x=st.integers(0, 8), y=st.integers(0, 8))


@given(requests, sites.flatmap(st.permutations))
def test_a_host_gets_one_role_that_it_suits_whatever_the_order(resources, offered):
    dealt = assign(resources, offered, strict=False)
    assert len({host.name for host in dealt.hosts}) == len(dealt.hosts)
    for share in dealt.shares:
        assert len(share.hosts) == share.granted <= share.demand.count
        assert all(share.demand.cluster in (None, host.cluster) for host in share.hosts)
    assert names(assign(resources, reversed(offered), strict=False)) == names(dealt)


@given(requests, sites, st.booleans())
def test_there_is_a_shortfall_only_if_no_assignment_exists(resources, offered, strict):
    needs = [(d.cluster, d.count if strict else d.min) for (d,) in resources.values()]
    possible = sum(count for _, count in needs) <= len(offered) and all(
        sum(count for cluster, count in needs if cluster == name)
        <= sum(host.cluster == name for host in offered)
        for name in "xy"
    )
    assert (not assign(resources, offered, strict=strict).shortfalls) == possible


@given(requests, sites)
def test_hosts_keep_their_roles_when_counts_grow(resources, offered):
    before = {host.name: host.role for host in assign(resources, offered, strict=False).hosts}
    grown = {
        role: (d.model_copy(update={"count": d.count + 1}),) for role, (d,) in resources.items()
    }
    holding = [replace(host, role=before.get(host.name)) for host in offered]
    after = {host.name: host.role for host in assign(grown, holding, strict=False).hosts}
    assert after.items() >= before.items()
