from itertools import pairwise

import pytest
from ansible_collections.provision.cluster.plugins.filter import ring
from ansible_collections.provision.cluster.plugins.plugin_utils import properties
from ansible_collections.provision.cluster.plugins.plugin_utils.catalog import catalog
from ansible_collections.provision.cluster.plugins.plugin_utils.founders import ring_order
from hypothesis import given
from hypothesis import strategies as st


def test_the_user_wins_and_null_removes():
    merged = properties.merge(
        {"f": {"a": 1, "b": 2, "c": 3}}, {"f": {"a": 9, "b": None}, "g": None}
    )
    assert merged == {"f": {"a": 9, "c": 3}, "g": {}}


@pytest.mark.parametrize(
    ("product", "file", "key", "readers"),
    [
        ("hadoop", "hdfs-site", "dfs.blocksize", {"namenode", "datanode"}),
        ("hadoop", "hadoop-env", "HDFS_DATANODE_OPTS", {"datanode"}),
        ("hadoop", "mapred-site", "mapreduce.map.memory.mb", set()),
        ("spark", "spark-defaults", "spark.history.retainedApplications", {"history"}),
        ("spark", "spark-defaults", "spark.never.heard.of", {"master", "worker", "history"}),
    ],
)
def test_a_setting_changes_only_its_readers_fingerprints(product, file, key, readers):
    before, after = (properties.fingerprints(catalog()[product], {file: {key: n}}) for n in (1, 2))
    assert {daemon for daemon in before if before[daemon] != after[daemon]} == readers


@pytest.mark.parametrize("product", catalog().values(), ids=catalog())
def test_every_reader_is_a_daemon_of_its_product(product):
    named = {
        reader
        for file in product.files.values()
        for readers in (file.readers, *file.narrower.values())
        for reader in readers
    }
    assert named == {daemon.name for daemon in product.daemons}


@given(st.integers(1, 30), st.integers(1, 64))
def test_founders_split_the_ring_evenly(size, count):
    nodes = [f"n{number}" for number in range(size)]
    hostvars = {node: {} for node in nodes}
    tokens = sorted(
        int(token)
        for node in nodes
        for token in ring.ring_tokens(node, nodes, count, "a.Murmur3Partitioner", hostvars).split(
            ","
        )
    )
    assert len(set(tokens)) == size * count
    assert -(2**63) < tokens[0] <= tokens[-1] < 2**63
    assert len({b - a for a, b in pairwise(tokens)}) <= 1


def test_a_latecomer_gets_no_tokens_and_racks_alternate():
    assert ring.ring_tokens("late", ["a"], 16, "Murmur3Partitioner", {}) is None
    hostvars = {"a": {}, "b": {}, "c": {}, "d": {"cassandra_rack": "r2"}}
    assert ring_order(list(hostvars), hostvars) == ["a", "d", "b", "c"]


@given(st.lists(st.sampled_from("xyz"), min_size=1, max_size=12), st.integers(1, 16))
def test_each_data_centre_has_a_seed_and_splits_the_ring_evenly(datacenters, count):
    hostvars = {f"n{i}": {"cassandra_datacenter": name} for i, name in enumerate(datacenters)}
    founders = ring_order(list(hostvars), hostvars)
    assert {hostvars[node]["cassandra_datacenter"] for node in founders[:3]} == set(datacenters)
    tokens = {name: [] for name in datacenters}
    for node, name in zip(hostvars, datacenters, strict=True):
        text = ring.ring_tokens(node, founders, count, "Murmur3Partitioner", hostvars)
        tokens[name] += map(int, text.split(","))
    assert len(set().union(*tokens.values())) == len(founders) * count
    for own in tokens.values():
        gaps = [b - a for a, b in pairwise(sorted(own))]
        assert gaps == pytest.approx([2**64 / len(own)] * len(gaps))
