import pytest
from ansible_collections.provision.cluster.plugins.plugin_utils.racks import rack_table, remembered


def node(number, running=(), **keys):
    return {"host": f"n{number}", "address": f"n{number}.example", "running": running, **keys}


def test_a_rack_goes_by_every_address_that_is_the_nodes_alone():
    nodes = [
        node(1, ip="10.0.0.1", ips=["10.0.0.1", "10.1.0.1", "172.17.0.1"]),
        node(2, ip="10.0.0.2", ips=["172.17.0.1"]),
        node(3),
    ]
    assert [(row["rack"], *row["names"]) for row in rack_table(nodes, ["a", "/b", None])] == [
        ("/a", "10.0.0.1", "10.1.0.1", "n1.example"),
        ("/b", "10.0.0.2", "n2.example"),
        ("/default-rack", "n3.example"),
    ]
    assert rack_table(nodes, [None] * 3) == []


@pytest.mark.parametrize("rack", ["/site/switch", "a b", "$(x)", ["a"]])
def test_a_rack_is_one_plain_name(rack):
    with pytest.raises(ValueError, match="hadoop_rack of n1"):
        rack_table([node(1)], [rack])


def test_the_master_restarts_only_if_it_may_have_been_told_wrong():
    up = ["hadoop.datanode"]
    first = remembered(rack_table([node(1)], ["a"]), None)

    def restarts(nodes, racks):
        table = rack_table(nodes, racks)
        after = remembered(table, first)
        assert remembered(table, after) == after
        return after["revision"] != first["revision"]

    assert not restarts([node(1, up), node(2)], ["a", "b"])
    assert restarts([node(1, up), node(2, up)], ["a", "b"])
    assert restarts([node(1)], ["b"])
