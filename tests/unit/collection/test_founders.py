"""Which nodes a ring's settings name as its founders and seeds."""

from ansible_collections.provision.cluster.plugins.plugin_utils import founders


def node(host, founded_by=None, has_data=False, **more):
    return {
        "host": host,
        "address": f"{host}.test",
        "peer": False,
        "records": {"cassandra_ring": {"founders": founded_by}} if founded_by else {},
        "data_versions": {"cassandra": "5.0.9"} if has_data else {},
        **more,
    }


def views(*nodes, places=None):
    ring = founders.sum_up(
        nodes, {each["host"] for each in nodes if not each["peer"]}, places or {}
    )
    return [founders.seen_from(each, ring) for each in nodes]


def test_the_batch_founds_a_new_ring_unless_a_silent_host_may_have_one():
    _, b, c = views(node("a", peer=True), node("b"), node("c"))
    assert (b["founders"], b["seeds"], b["in_doubt"]) == (["b", "c"], ["b.test", "c.test"], None)
    assert (b["is_first"], c["is_first"]) == (True, False)
    silent = node("a", peer=True, silent="timed out")
    assert views(silent, node("b"))[1]["in_doubt"] == {"host": "a", "why": "timed out"}
    assert views(silent, node("b"), node("c", ["c"]))[1]["in_doubt"] is None


def test_a_founder_that_lost_its_data_is_a_latecomer_and_one_that_left_is_no_seed():
    a, b = views(node("a"), node("b", ["gone", "a", "b"], has_data=True))
    assert (a["founders"], a["seeds"]) == (["gone", "b"], ["b.test"])
    assert (b["founders"], b["seeds"]) == (["gone", "a", "b"], ["a.test", "b.test"])


def test_a_ring_without_its_founders_is_seeded_by_a_node_with_data():
    assert views(node("new"), node("b", ["gone"], has_data=True))[0]["seeds"] == ["b.test"]


def test_racks_are_counted_within_a_data_centre():
    given = {"a": ("x", "r1"), "b": ("x", "r2"), "c": ("y", "r3")}
    places = {host: dict(zip(founders.PLACE, each, strict=True)) for host, each in given.items()}
    assert [view["local_racks"] for view in views(*map(node, "abc"), places=places)] == [2, 2, 1]
