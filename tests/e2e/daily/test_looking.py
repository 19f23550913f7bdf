"""Status, logs, the tunnel, and taking it all home."""

import json
import re
import signal
import sys
from contextlib import contextmanager

FETCH = """
import sys, urllib.request
print(urllib.request.build_opener(urllib.request.ProxyHandler({})).open(sys.argv[1]).read())
"""
# A CQL OPTIONS request, to which a server lists what it supports.
OPTIONS = """
import socket, sys
server = socket.create_connection(sys.argv[1:])
server.sendall(bytes([4, 0, 0, 0, 5, 0, 0, 0, 0]))
print(server.recv(4096))
"""


@contextmanager
def until_ctrl_c(daily, *arguments):
    command = daily.start(*arguments)
    try:
        yield command
        command.send_signal(signal.SIGINT)
        command.communicate()
        assert command.returncode == 130
    finally:
        command.kill()


def test_status_shows_capacity_and_use_and_can_be_watched(daily):
    with until_ctrl_c(daily, "status", "--watch", "--json") as watch:
        looks = [json.loads(watch.stdout.readline()) for _ in range(2)]
    assert [look["healthy"] for look in looks] == [True, True]
    services = looks[0]["services"]
    offered = daily.json("config", "get", "hadoop", "yarn.nodemanager.resource.memory-mb")
    memory = sum(int(each["value"]) * len(each["nodes"]) for each in offered)
    assert services["hadoop"]["usage"]["yarn_memory"]["total"] == memory * 2**20
    space = services["hadoop"]["usage"]["hdfs_space"]
    assert 0 < space["used"] < space["total"]
    assert services["cassandra"]["ownership"] == dict.fromkeys(daily.workers, 0.5)


def test_logs_show_a_daemon_and_follow_it(daily):
    [log] = daily.json("logs", "datanode", "--on", daily.workers[0], "-n", "3")
    assert (log["node"], log["source"]) == (daily.workers[0], "hadoop.datanode")
    assert len(log["text"].splitlines()) == 3

    with until_ctrl_c(daily, "logs", "namenode", "-f", "-n", "1") as logs:
        assert logs.stdout.readline().startswith(f"{daily.master} hadoop.namenode: ")
        daily.shell("echo text | hdfs dfs -put - /tmp/to-be-logged")
        assert any("/tmp/to-be-logged" in line for line in logs.stdout)


def test_the_web_pages_and_cql_answer_through_the_tunnel(daily):
    with until_ctrl_c(daily, "tunnel", "--json") as tunnel:
        text = "".join(iter(tunnel.stdout.readline, "}\n"))
        endpoints = json.loads(text + "}")["endpoints"]
        pages = {
            ("hadoop", "namenode_web"): "Hadoop",
            ("hadoop", "resourcemanager_web"): "Cluster Metrics",
            ("hadoop", "history_web"): "JobHistory",
            ("spark", "master_web"): "Spark",
            ("spark", "history_web"): "History Server",
        }
        for (service, name), words in pages.items():
            assert endpoints[service][name].startswith("http://127.")
            assert words in daily.run(sys.executable, "-c", FETCH, endpoints[service][name]).stdout
        address = re.fullmatch(r"cql://(127\.\S+):(\d+)", endpoints["cassandra"]["cql"]).groups()
        assert "CQL_VERSION" in daily.run(sys.executable, "-c", OPTIONS, *address).stdout
    if daily.in_lab:
        assert "refused" in daily.run(sys.executable, "-c", OPTIONS, *address).stderr


def test_collect_takes_everything_but_the_secrets(daily):
    """After the jobs, one of which had a secret of its own."""
    daily("collect", "results")
    folder = daily.folder / "results"
    manifest = json.loads((folder / "manifest.json").read_text())
    assert manifest["versions"].keys() >= {"hadoop", "spark", "cassandra"}
    assert [node["roles"] for node in manifest["nodes"]] == [
        ["master"],
        ["worker"],
        ["worker"],
        ["desk"],
    ]
    assert all(node["hardware"]["memory_mb"] > 1000 for node in manifest["nodes"])
    assert (
        "Startup complete"
        in (folder / f"logs/{daily.workers[0]}/cassandra/logs/cassandra.log").read_text()
    )
    assert list(folder.glob("history/spark/*"))
    assert list(folder.glob("history/*/**/*.jhist"))
    assert any("a mapper read" in path.read_text() for path in folder.glob("applications/*/*"))
    settings = {
        each["key"]: each["value"]
        for each in json.loads((folder / "settings/hadoop.json").read_text())
    }
    assert (settings["dfs.blocksize"], settings["fs.s3a.secret.key"]) == ("1048576", "********")

    files = [path for path in folder.rglob("*") if path.is_file()]
    assert any(b"my.password" in path.read_bytes() for path in files)
    assert [path for path in files if b"hunter2" in path.read_bytes()] == []
    assert "exists already" in daily("collect", "results", code=2).stderr
