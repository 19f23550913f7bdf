import json
import os
import subprocess
from types import SimpleNamespace

import pytest

from provision.archives.registry import shipped


@pytest.fixture
def home(tmp_path):
    shipped.lay_out("hadoop/home", tmp_path / "my hadoop")
    return tmp_path / "my hadoop"


@pytest.fixture
def run(home, java_home, tmp_path):
    def run(command, *arguments, **variables):
        program, *words = command.split()
        basics = {"PATH": os.defpath, "JAVA_HOME": java_home, "HADOOP_PID_DIR": tmp_path / "pids"}
        return subprocess.run(
            [home / "bin" / program, *words, *arguments],
            env=basics | variables,
            capture_output=True,
            text=True,
            timeout=60,
        )

    return run


@pytest.fixture
def java_call(run):
    return lambda *args, **variables: SimpleNamespace(**json.loads(run(*args, **variables).stdout))


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("hdfs namenode -format", "hdfs.server.namenode.NameNode -format"),
        ("hdfs dfs -ls", "fs.FsShell -ls"),
        ("hadoop jar x.jar", "util.RunJar x.jar"),
        ("hadoop classpath --glob", "util.Classpath --glob"),
        ("hadoop org.apache.hadoop.conf.Configuration", "conf.Configuration"),
        ("yarn nodemanager", "yarn.server.nodemanager.NodeManager"),
        ("yarn application -list", "yarn.client.cli.ApplicationCLI application -list"),
        ("mapred historyserver", "mapreduce.v2.hs.JobHistoryServer"),
    ],
)
def test_subcommand_runs_its_class(java_call, command, expected):
    tail = [*f"org.apache.hadoop.{expected}".split(), "a b", "*", ""]

    assert java_call(command, "a b", "*", "").args[-len(tail) :] == tail


def test_settings_come_from_the_configuration_folder(java_call, home, tmp_path):
    conf = tmp_path / "my conf"
    conf.mkdir()
    (conf / "hadoop-env.sh").write_text(f"HADOOP_LOG_DIR='{conf}/logs' HADOOP_OPTS=-Dall")
    (conf / "yarn-env.sh").write_text('YARN_NODEMANAGER_OPTS="$HADOOP_OPTS.own -Dglob=*"')

    call = java_call("yarn --config", conf, "--loglevel", "WARN", "nodemanager")

    assert call.args[-4:-1] == ["-Dall", "-Dall.own", "-Dglob=*"]
    assert {f"-Dyarn.log.dir={conf}/logs", "-Dhadoop.root.logger=WARN,console"} < set(call.args)
    assert call.env["CLASSPATH"].startswith(f"{conf}:")
    assert call.env["HADOOP_MAPRED_HOME"] == str(home)


@pytest.mark.parametrize(
    ("command", "variables", "heap"),
    [
        ("hdfs namenode", {}, "-Xmx300m"),
        ("hdfs namenode", {"HDFS_NAMENODE_OPTS": "-Xmx2g"}, "-Xmx2g"),
        ("hdfs namenode", {"HADOOP_CLIENT_OPTS": "-Xmx2g"}, "-Xmx300m"),
        ("hdfs dfs", {"HADOOP_CLIENT_OPTS": "-Xmx2g"}, "-Xmx2g"),
    ],
)
def test_heap(java_call, command, variables, heap):
    call = java_call(command, HADOOP_HEAPSIZE_MAX="300", **variables)

    assert [arg for arg in call.args if arg.startswith("-Xmx")] == [heap]


@pytest.mark.parametrize(("version", "opens"), [("17.0.15", True), ("1.8.0_452", False)])
def test_modules_are_opened_where_there_are_any(java_call, java_home, version, opens):
    (java_home / "release").write_text(f'JAVA_VERSION="{version}"\n')

    assert ("--add-opens=java.base/java.lang=ALL-UNNAMED" in java_call("hdfs dfs").args) is opens


def test_classpath_needs_no_java(run, home):
    entries = run("hadoop classpath", JAVA_HOME="/nowhere", HADOOP_CLASSPATH="/mine").stdout

    assert f":{home}/share/hadoop/common/lib/*:" in entries
    assert entries.endswith(":/mine\n")


def test_foreground_daemon_keeps_the_launchers_pid(java_call, tmp_path):
    call = java_call("hdfs datanode", HADOOP_IDENT_STRING="me")

    assert (tmp_path / "pids/hadoop-me-datanode.pid").read_text() == f"{call.pid}\n"


def test_daemon_starts_once_and_stops(run):
    assert run("hdfs --daemon status datanode").returncode == 3
    try:
        assert run("hdfs --daemon start datanode", STAY="1").returncode == 0
        assert run("hdfs --daemon status datanode").returncode == 0
        assert "Stop it first" in run("hdfs --daemon start datanode").stderr
    finally:
        assert run("hdfs --daemon stop datanode").returncode == 0
    assert run("hdfs --daemon status datanode").returncode == 3


def test_stale_pid_file_does_not_stop_another_process(run, tmp_path):
    (tmp_path / "pids").mkdir()
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander:
        (tmp_path / "pids/hadoop-me-datanode.pid").write_text(str(bystander.pid))

        assert run("hdfs --daemon status datanode", HADOOP_IDENT_STRING="me").returncode == 1
        run("hdfs --daemon stop datanode", HADOOP_IDENT_STRING="me")
        assert bystander.poll() is None


@pytest.mark.parametrize(
    ("command", "variables", "message"),
    [
        ("hdfs nmenode", {}, "neither a subcommand"),
        ("hdfs --config /nowhere dfs", {}, "configuration folder"),
        ("hdfs --daemon go datanode", {}, "start, stop or status"),
        ("hdfs --loglevel", {}, "needs a value"),
        ("hdfs dfs", {"JAVA_HOME": "/nowhere"}, "no bin/java"),
    ],
)
def test_mistakes_are_named(run, command, variables, message):
    result = run(command, **variables)

    assert result.returncode == 1
    assert message in result.stderr
