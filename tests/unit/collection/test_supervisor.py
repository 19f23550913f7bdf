"""The supervisor, with real processes."""

import getpass
import os
import signal
import socketserver
import subprocess
import threading
from types import SimpleNamespace

import pytest
from ansible_collections.provision.cluster.plugins.module_utils import probes, supervisor
from ansible_collections.provision.cluster.plugins.module_utils.agent import node_control
from ansible_collections.provision.cluster.plugins.module_utils.processes import Process

from support import wait_for

# The daemons outlive the handle that started them, on purpose.
pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning")


@pytest.fixture
def start(tmp_path):
    (tmp_path / "demo/logs").mkdir(parents=True)

    def start(script, name="one", setups=()):
        daemon = supervisor.Daemon(str(tmp_path), "demo", name)
        spec = {"user": getpass.getuser(), "env": {}, "systemd": None}
        spec["command"] = ["sh", "-c", script]
        daemon.set_up(spec, setups)
        daemon.start(spec)
        return daemon

    yield start
    node_control.stop(str(tmp_path), keep=[], grace=0)


def test_stopping_ends_children_that_left_the_session_but_no_other_daemon(start):
    daemon = start("setsid sleep 600 & echo $!; exec sleep 600")
    other = start("exec sleep 600", name="other")
    own, child = daemon.process, Process.of(int(wait_for(daemon.log.read_text)))
    supervisor.stop([daemon])
    assert (own.is_alive(), child.is_alive(), bool(other.process)) == (False, False, True)


@pytest.mark.parametrize(
    ("script", "dies"),
    [
        ("env -i CHILD & exec sleep 600", False),
        ("(env -i CHILD &); exec sleep 600", False),
        ("setsid env -i CHILD & exec sleep 600", False),
        ("env -i CHILD &", True),
    ],
)
def test_stopping_ends_children_that_have_cleared_their_environment(start, script, dies):
    daemon = start(script.replace("CHILD", "sh -c 'echo $$; exec sleep 600'"))
    child = Process.of(int(wait_for(daemon.log.read_text)))
    try:
        wait_for(lambda: bool(daemon.process) != dies)
        supervisor.stop([daemon])
        assert not child.is_alive()
    finally:
        child.send(signal.SIGKILL)


def test_stopping_ends_the_child_of_a_daemon_that_died_before_it_was_recorded(start, monkeypatch):
    spawn = supervisor.Daemon._spawn

    def spawn_and_see_it_die(daemon, command):
        started = spawn(daemon, command)
        os.waitid(os.P_PID, started.pid, os.WEXITED | os.WNOWAIT)
        return started

    monkeypatch.setattr(supervisor.Daemon, "_spawn", spawn_and_see_it_die)
    daemon = start("env -i sh -c 'echo $$; exec sleep 600' &")
    child = Process.of(int(wait_for(daemon.log.read_text)))
    try:
        assert daemon.problem() == "not running"
        supervisor.stop([daemon])
        assert not child.is_alive()
    finally:
        child.send(signal.SIGKILL)


def test_a_daemon_that_ignores_sigterm_is_killed(start):
    daemon = start("trap '' TERM; echo deaf; exec sleep 600")
    wait_for(daemon.log.read_text)
    process = daemon.process
    supervisor.stop([daemon], grace=0.1)
    assert not process.is_alive()


def test_a_reused_pid_is_never_signalled(start):
    daemon = start("exit")
    with subprocess.Popen(["sleep", "600"], start_new_session=True) as stranger:
        try:
            daemon.remember(process=[stranger.pid, "another boot/1"])
            assert daemon.problem() == "not running"
            supervisor.stop([daemon])
            assert stranger.poll() is None
        finally:
            stranger.kill()


def test_a_death_ends_the_wait_with_the_last_output(start):
    slow, dying = start("exec sleep 600", name="slow"), start("echo bad flag; exit 1")
    slow.remember(probes=[{"command": ["false"]}])
    with pytest.raises(supervisor.DaemonError, match=r"(?s)one has exited.*bad flag"):
        supervisor.wait([slow, dying], 600)


def test_the_timeout_counts_from_the_last_progress(start, monkeypatch):
    daemon, pauses = start("exec sleep 600"), []
    clock = SimpleNamespace(monotonic=lambda: 60 * len(pauses), sleep=pauses.append)
    reasons = [f"it holds {size} MiB" for size in range(100)] + ["one", "other"] * 50
    with monkeypatch.context() as patch:
        patch.setattr(supervisor, "time", clock)
        patch.setattr(daemon, "problem", lambda missing: reasons.pop(0))
        with pytest.raises(supervisor.DaemonError, match=r"not ready after 600 s: o"):
            supervisor.wait([daemon], 600)
    assert len(reasons) == 87


def test_setup_runs_only_until_it_has_created_its_file(start, tmp_path):
    made = tmp_path / "made"
    setup = {"command": ["sh", "-c", f"echo once >> {made}"], "creates": str(made)}
    for _ in range(2):
        supervisor.stop([start("exec sleep 600", setups=[setup])])
    assert made.read_text() == "once\n"


def test_the_callers_environment_does_not_reach_a_daemon(start, monkeypatch):
    monkeypatch.setenv("HADOOP_CONF_DIR", "/stray")
    assert wait_for(start('echo "[$HADOOP_CONF_DIR]"').log.read_text) == "[]\n"


@pytest.mark.parametrize(
    ("expectation", "problem"),
    [
        ({"match": "^UN", "at_least": 2}, None),
        ({"match": "^UN", "at_least": 3}, "short (2 of 3)"),
        ({"match": r"live: (\d+)", "at_least": 7}, None),
        ({"match": r"dead: (\d+)", "at_least": 1}, "short (0 of 1)"),
        ({"match": "Operational"}, "short"),
    ],
)
def test_probes_judge_the_answer(expectation, problem):
    probe = {"command": ["printf", "UN a\\nUN b\\nlive: 7"], "unmet": "short", **expectation}
    assert probes.problem(probe, os.environ, "demo") == problem


def test_a_ring_whose_port_is_anothers_does_not_answer():
    class Stranger(socketserver.BaseRequestHandler):
        def handle(self):
            self.request.recv(4096)
            self.request.sendall(b"SSH-2.0\r\n")

    with socketserver.TCPServer(("127.0.0.1", 0), Stranger) as server:
        port = server.server_address[1]
        threading.Thread(target=server.handle_request, daemon=True).start()
        problem = probes.problem({"ring": port}, {}, "cassandra")
    assert problem == f"no answer from JMX on port {port} (it does not speak plain JMX)"


def test_hosts_that_run_nothing_are_not_awaited():
    own, count = {"port": "n1:1"}, {"at_least": 3, "needs": "workers"}
    registered = {"match": "RUNNING", "needs": "master"}
    quorum = {"needs": "voters", "tolerates": 1}
    assert [probes.attainable([quorum], {"voters": away}) for away in (1, 2)] == [[quorum], []]
    assert probes.attainable([own, count, registered], {"master": 0}) == [own, count, registered]
    assert probes.attainable([own, count, registered], {"master": 1, "workers": 2}) == [
        own,
        {**count, "at_least": 1},
    ]
