"""Racks and data centres reach the settings. No daemon is started."""

import json
import subprocess

import pytest
import yaml

pytestmark = pytest.mark.slow


def test_hadoop_learns_new_racks_without_a_restart_and_changed_ones_with(play, archive):
    play.variables |= {"hadoop_archive": archive("hadoop", "3.5.0"), "hadoop_state": "stopped"}
    play.variables["hadoop_config"] = {"hdfs-site": {"dfs.replication": 1}}
    folder = play.folder / "nodes/n1/hadoop"

    def configure_master(*racks):
        hosts = {number: {"hadoop_rack": rack} for number, rack in enumerate(racks, 2)}
        play("hadoop", {"hadoop_master": [1], "hadoop_workers": hosts}, "--limit=n1", hosts=hosts)
        daemons = json.loads((folder / "deployment.json").read_text())["daemons"]
        return {name: daemon["fingerprint"] for name, daemon in daemons.items()}

    def look_up(*numbers):
        command = [folder / "conf/bin/rack-of", *(f"127.9.9.{number}" for number in numbers)]
        return subprocess.check_output(command, text=True).split()

    before = configure_master("sw-1")
    assert "/bin/rack-of</value>" in (folder / "conf/core-site.xml").read_text()
    assert look_up(1, 2, 3) == ["/default-rack", "/sw-1", "/default-rack"]

    assert configure_master("sw-1", "/sw-2") == before
    assert look_up(3, 2) == ["/sw-2", "/sw-1"]

    after = configure_master("sw-1", "sw-3")
    assert {name for name in after if after[name] != before[name]} == {
        "namenode",
        "resourcemanager",
    }

    configure_master(None, None)
    assert not (folder / "conf/bin/rack-of").exists()
    assert "rack-of" not in (folder / "conf/core-site.xml").read_text()


def test_sites_get_tokens_of_their_own_and_spark_contacts_one(play, archive):
    play.variables |= {
        "cassandra_archive": archive("cassandra", "5.0.9", **{"lib/asyncore/x": b""}),
        "spark_archive": archive("spark", "3.5.10"),
        "spark_connector_jar": play.write("connector.jar", b""),
        "cassandra_state": "stopped",
        "spark_state": "stopped",
    }
    sites = {1: "lyon", 2: "nancy", 3: "lyon"}
    hosts = {n: {"cassandra_datacenter": site, "cassandra_rack": "gw"} for n, site in sites.items()}
    groups = {"cassandra_nodes": [1, 2, 3], "spark_master": [2], "spark_workers": [2]}
    play("site", groups, hosts=hosts)
    files = play.files()
    assert files["n2/cassandra/conf/cassandra-rackdc.properties"].endswith(b"dc=nancy\nrack=gw\n")
    settings = [yaml.safe_load(files[f"n{n}/cassandra/conf/cassandra.yaml"]) for n in sites]
    assert len({token for each in settings for token in each["initial_token"].split(",")}) == 48
    assert b"connection.host 127.9.9.1,127.9.9.3\n" in files["n2/spark/conf/spark-defaults.conf"]
