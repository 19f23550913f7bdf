"""However a play is cut up, the nodes end with the same files. No daemon is started."""

import re
import shutil

import pytest

pytestmark = pytest.mark.slow

GROUPS = {"hadoop_master": [1], "hadoop_workers": [2, 3]}
HOSTS = {3: {"provision_memory_mb": 4096}}


@pytest.fixture
def hadoop(play, archive):
    play.variables |= {"hadoop_archive": archive("hadoop", "3.5.0"), "hadoop_state": "stopped"}
    return lambda *options, **more: play("hadoop", GROUPS, *options, hosts=HOSTS, **more)


def changes(output):
    return sum(map(int, re.findall(r"changed=(\d+)", output)))


def test_limit_serial_and_tags_give_what_a_whole_run_gives(play, hadoop):
    hadoop()
    whole = play.files()
    assert changes(hadoop("--limit=n2")) == 0

    def afresh(*runs):
        shutil.rmtree(play.folder / "nodes")
        for run in runs:
            run()
        return play.files()

    assert afresh(lambda: hadoop(keywords={"serial": 1, "order": "reverse_sorted"})) == whole
    assert afresh(lambda: hadoop("--tags=install"), lambda: hadoop("--tags=configure")) == whole
    limited = afresh(lambda: hadoop("--limit=n2"))
    assert limited == {path: content for path, content in whole.items() if path.startswith("n2")}


def test_a_step_alone_says_what_it_lacks(hadoop):
    assert "run with the tag `install`" in hadoop("--tags=configure", fails=True)
    assert "the tag `configure`" in hadoop("--tags=run", fails=True, hadoop_state="started")


def test_check_mode_shows_the_change_and_makes_none(play, hadoop):
    assert changes(hadoop("--check", hadoop_state="started"))
    assert play.files() == {}
    hadoop()
    before = play.files()
    assert changes(hadoop("--check")) == 0
    output = hadoop("--check", "--diff", hadoop_config={"hdfs-site": {"dfs.replication": 1}})
    assert "-    <value>2</value>\n+    <value>1</value>" in output
    assert changes(hadoop("--check", hadoop_state="absent"))
    assert play.files() == before


def test_another_version_gives_the_files_of_a_fresh_install(play, archive, hadoop):
    hadoop()
    fresh = play.files()
    hadoop(hadoop_state="absent")
    assert play.files() == {}
    hadoop(hadoop_archive=archive("hadoop", "3.5.1", **{"etc/hadoop/only-there": b""}))
    assert "n1/hadoop/conf/only-there" in play.files()
    hadoop()
    assert play.files() == fresh


def test_an_install_stays_while_another_node_uses_it(play, hadoop):
    play.variables["provision_install_dir"] = str(play.folder / "installs")
    hadoop()
    hadoop("--limit=n2,n3", hadoop_state="absent")
    assert list(play.folder.glob("installs/hadoop-*/bin/hdfs"))
    hadoop(hadoop_state="absent")
    assert not (play.folder / "installs").exists()


def test_absent_undoes_an_install_that_was_never_configured(play, hadoop):
    hadoop("--tags=install")
    hadoop(hadoop_state="absent")
    assert play.files() == {}


def test_check_mode_carries_one_roles_work_to_the_next(play, archive, hadoop):
    play.variables |= {
        "spark_archive": archive("spark", "4.3.0"),
        "spark_mode": "yarn",
        "provision_install_dir": str(play.folder / "installs"),
    }
    roles = {"roles": ["provision.cluster.hadoop", "provision.cluster.spark"]}
    output = play("spark", GROUPS | {"spark_master": [1]}, "--check", "--diff", keywords=roles)
    assert "+spark.eventLog.dir hdfs:///history/spark" in output


def test_a_peer_is_seen_with_each_roles_own_variables_and_with_its_facts(play, hadoop):
    address = "127.8.{{ ansible_facts.system | length }}.{{ inventory_hostname[1] }}"
    roles = [
        {"role": "provision.cluster.hadoop"},
        {"role": "provision.cluster.hadoop", "provision_address": address},
    ]
    hadoop("--limit=n2", keywords={"roles": roles, "gather_facts": True})
    assert b"hdfs://127.8.5.1:8020" in play.files()["n2/hadoop/conf/core-site.xml"]


def test_one_play_takes_the_same_role_twice(play, archive):
    play.variables["cassandra_archive"] = archive("cassandra", "5.0.9", **{"lib/asyncore/x": b""})
    roles = [
        {
            "role": "provision.cluster.cassandra",
            "cassandra_nodes_group": group,
            "cassandra_state": "stopped",
            "provision_cores": 2,
        }
        for group in "ab"
    ]
    play("cassandra", {"a": [1, 2], "b": [3], "other": [4]}, keywords={"roles": roles})
    files = play.files()
    assert b"seeds: 127.9.9.1,127.9.9.2\n" in files["n2/cassandra/conf/cassandra.yaml"]
    assert b"seeds: '127.9.9.3'\n" in files["n3/cassandra/conf/cassandra.yaml"]
    assert "n4" not in files
