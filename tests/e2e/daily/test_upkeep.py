"""Stopping, killing and wiping. They come last, as they take the other tests' data."""

from support import daemons_of, restarted

TABLE = """
    CREATE KEYSPACE k WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 2};
    CREATE TABLE k.t (word text PRIMARY KEY); INSERT INTO k.t (word) VALUES ('there')"""


def test_status_names_a_killed_datanode_and_up_repairs_only_that(daily):
    before, node = daily.pids(), daily.workers[1]
    assert daily.json("kill", "datanode", "--on", node) == {node: ["hadoop.datanode"]}
    assert f"hadoop datanode on {node}: not running" in daily("status", code=1).stdout
    assert restarted(before, daemons_of(daily.json("up"))) == {f"{node} hadoop.datanode"}


def test_a_part_stops_and_its_master_can_start_without_the_workers(daily):
    before = daily.pids()
    daily("stop", "yarn")
    stopped = before.keys() - daemons_of(daily.json("status", code=1)).keys()
    assert stopped == {name for name in before if name.endswith("manager")}
    assert daily.json("start", "resourcemanager") == {daily.master: ["hadoop.resourcemanager"]}
    assert daily.json("start") == {node: ["hadoop.nodemanager"] for node in daily.workers}
    assert restarted(before, daily.pids()) == stopped


def test_a_rolling_restart_keeps_the_rows_within_reach(daily):
    daily("exec", "--", "cqlsh", "--request-timeout=60", "-e", TABLE)
    before, restart, answers = daily.pids(), daily.start("restart", "cassandra", "--rolling"), []
    try:
        while restart.poll() is None:
            read = daily("exec", "--on", "worker", "cqlsh", "-e", "SELECT * FROM k.t", code=None)
            answers.append("there" in read.stdout)
        assert restart.returncode == 0, restart.stderr.read()
    finally:
        restart.kill()
    assert len(answers) > 2
    assert all(answers)
    assert restarted(before, daily.pids()) == {f"{n} cassandra.cassandra" for n in daily.workers}


def test_reset_asks_and_then_wipes_one_service(daily):
    daily.shell("hdfs dfs -touchz /tmp/doomed")
    daily("reset", "hadoop", stdin="n\n", code=1)
    assert "--yes" in daily("reset", "hadoop", code=2).stderr
    daily.shell("hdfs dfs -test -e /tmp/doomed")

    daily("reset", "hadoop", stdin="y\n")
    assert (
        daily.shell("hdfs dfs -ls -C /tmp /history | grep -e doomed -e spark") == "/history/spark\n"
    )
    assert "there" in daily.shell('cqlsh -e "SELECT * FROM k.t"')
    daily("reset", "cassandra", "--yes")
    assert "k" not in daily.shell('cqlsh -e "DESCRIBE KEYSPACES"').split()
    assert daily.json("status")["healthy"]
