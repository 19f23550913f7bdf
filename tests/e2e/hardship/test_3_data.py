"""Lost data is explained, and only what is ours is ever removed."""

import pytest

pytestmark = [pytest.mark.lab, pytest.mark.slow]


@pytest.mark.parametrize(
    ("daemon", "folder", "explanation"),
    [
        ("namenode", "hadoop/data", "Formatting it would lose every file"),
        ("cassandra", "cassandra/data/data", "its data is gone"),
    ],
)
def test_a_lost_folder_is_not_made_anew(hard, daemon, folder, explanation):
    node = hard.master if daemon == "namenode" else hard.workers[0]
    hard("stop", daemon, "--on", node)
    hard.root(node, f"mv {folder} /srv/aside")
    try:
        for command in ("up", "start"):
            assert explanation in " ".join(hard(command, code=1).stderr.split())
    finally:
        hard.root(node, f"rm -rf {folder}; mv /srv/aside {folder}")
    hard("up")


def test_a_setting_may_not_leave_the_data_behind(hard):
    errors = hard("config", "set", "hadoop", "dfs.datanode.data.dir=/tmp/new", code=1).stderr
    assert "datanode would start without the data in /srv/ours/" in errors
    assert "taken back" in errors


def test_a_ring_keeps_its_name(hard):
    setting, before = "config: {cassandra: {cluster_name: other}}, ", hard.pids()
    hard.edit("cassandra: {", "cassandra: {" + setting)
    try:
        assert "cluster_name must stay hard" in " ".join(hard("up", code=1).stderr.split())
    finally:
        hard.edit(setting, "")
    hard("up")
    assert hard.pids() == before


def test_the_data_has_outlasted_it_all(hard):
    assert hard.shell("hdfs dfs -cat /tmp/kept") == "still here"
    assert "there" in hard("shell", "cql", "--", "-e", "SELECT * FROM k.t").stdout


def test_down_takes_the_firewall_and_purge_leaves_the_users_files(hard):
    hard("down")
    for host in (hard.master, *hard.workers):
        assert "provision" not in hard.root(host, "nft list tables; ls /etc")
    hard("down", "--purge")
    for host in hard.hosts:
        assert hard.root(host, "cd /srv/ours; find . -mindepth 1 | sort").split() == [
            "./hard.cluster",
            "./hard.cluster/installs",
            "./hard.cluster/installs/tool",
            "./hard.cluster/installs/tool/notes",
            "./hard.cluster/notes",
            "./notes",
        ]
