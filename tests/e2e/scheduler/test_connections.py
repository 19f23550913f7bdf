"""A command's shared connection to each node, against real sshd."""

import os
import signal
import subprocess
import sys
import textwrap
from contextlib import contextmanager, suppress

import pytest

from faults import processes_on
from support import wait_for

pytestmark = pytest.mark.lab

HOSTS = ["beta-1.lab.test", "beta-2.lab.test"]
FILE = """
    name: mine
    provider: {type: ssh, hosts: ["beta-[1:2].lab.test"], user: root}
    resources: {master: 1, worker: 1}
"""
# It holds one command's connections open, and prints the value of each line of its input.
CONSOLE = """
    import os, sys, threading
    from provision import Cluster, ProvisionError
    from provision.cluster import contexts_of
    from provision.remote import connections
    from provision.remote.agent import NodeAgent, queries
    from provision.remote.run import Command, run

    with contexts_of(Cluster.find()).live() as ctx:
        ssh, nodes = ctx.provider.ssh, ctx.nodes
        ask = lambda node: NodeAgent(ssh, node).call(queries.data_versions)
        for line in sys.stdin:
            try:
                print(eval(line), flush=True)
            except ProvisionError as error:
                print(error, flush=True)
"""


@pytest.fixture
def logins(lab, in_lab):
    """Returns a function that counts each host's logins since it was last called."""
    lab.deploy(HOSTS, "debian12-min")
    in_lab.write(FILE)
    totals = dict.fromkeys(HOSTS, 0)

    def count():
        before = dict(totals)
        for host in HOSTS:
            totals[host] = lab.exec(host, "cat", "/var/log/sshd.log").stdout.count("Accepted")
        return [totals[host] - before[host] for host in HOSTS]

    count()
    return count


@contextmanager
def console(in_lab, code=0):
    command = [*in_lab.prefix, sys.executable, "-c", textwrap.dedent(CONSOLE)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=in_lab.folder, env=in_lab.env, **pipes) as process:

        def evaluate(line):
            print(line, file=process.stdin, flush=True)
            return process.stdout.readline().strip()

        yield evaluate
    assert process.returncode == code


def test_a_command_logs_in_once_on_each_node(in_lab, logins):
    commands = ["up", "put cluster.yml all:/tmp/", "collect out", "down --purge"]
    for command in commands:
        in_lab(*command.split())
        assert logins() == [1, 1], command


def test_a_connection_is_replaced_after_a_reboot_and_can_be_done_without(lab, in_lab, logins):
    in_lab("up")
    with console(in_lab) as evaluate:
        assert evaluate("ask(nodes[0])") == "{}"
        lab.reboot(HOSTS[0])
        logins()
        assert evaluate("ask(nodes[0]), ask(nodes[0])") == "({}, {})"
        assert logins() == [1, 0]

        # More at once than sshd's MaxSessions. Each waits until all have begun.
        many = "[Command(nodes[0], ['cat'], b'x')] * 15, start_together=lambda: None"
        assert evaluate(f"b''.join(r.stdout for r in run(ssh, {many}))") == str(b"x" * 15)

        evaluate("setattr(connections, 'MAX_CONNECTIONS', 1)")
        logins()
        assert evaluate("ask(nodes[1]), ask(nodes[1]), ask(nodes[0])") == "({}, {}, {})"
        assert logins() == [0, 2]


@pytest.mark.slow
def test_a_frozen_node_fails_a_call_and_not_the_later_ones(lab, in_lab, logins):
    in_lab("up")
    with console(in_lab) as evaluate:
        assert evaluate("ask(nodes[1])") == "{}"
        lab.exec(HOSTS[1], "sh", "-c", "kill -STOP -1")
        try:
            assert f"cannot reach {HOSTS[1]}" in evaluate("ask(nodes[1])")
            assert evaluate("ask(nodes[0])") == "{}"
        finally:
            lab.exec(HOSTS[1], "sh", "-c", "kill -CONT -1")
        assert evaluate("ask(nodes[1])") == "{}"


def test_a_timeout_ends_the_command_but_not_the_connection(lab, in_lab, logins):
    in_lab("up")
    logins()
    with console(in_lab) as evaluate:
        slow = "Command(nodes[0], ['sleep', '601'])"
        assert evaluate(f"run(ssh, [{slow}], timeout=5)") == f"timed out after 5 s on {HOSTS[0]}"
        assert evaluate("ask(nodes[0])") == "{}"
    assert logins() == [1, 0]
    assert "sleep 601" not in lab.exec(HOSTS[0], "ps", "-eo", "args").stdout


@pytest.mark.parametrize(("ending", "code"), [("None", 0), ("os._exit(9)", 9)])
def test_no_ssh_outlives_a_command_by_missing_a_signal(lab, in_lab, logins, ending, code):
    """OpenSSH 9.2 can miss a SIGTERM by chance. A stopped SSH always does."""
    in_lab("up")
    network = lab.run("readlink", "/proc/self/ns/net").stdout.strip()
    before = processes_on(network)

    def clients():
        found = processes_on(network).items()
        return [int(pid) for pid, line in found if line.startswith("ssh\0") and pid not in before]

    try:
        with console(in_lab, code) as evaluate:
            command = "Command(nodes[0].host.route, ['cat'], lambda _: threading.Event().wait())"
            start = f"threading.Thread(target=run, args=(ssh, [{command}]), daemon=True).start()"
            assert evaluate(start) == "None"
            # The shared connection, and the client that runs the command.
            wait_for(lambda: len(clients()) == 2)
            for pid in clients():
                os.kill(pid, signal.SIGSTOP)
            evaluate(ending)
        wait_for(lambda: not clients(), seconds=10)
    finally:
        for pid in clients():
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
