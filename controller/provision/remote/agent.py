"""Call the Python functions of the collection's `module_utils/agent` on a node.

The agent is one Python process on each node, which lasts until the command ends. Its source is
sent when it starts, so a node needs nothing installed, and the code that reads a daemon's record
is the code that wrote it. Arguments and results travel as JSON.
"""

# The agent's modules are imported here for callers to use.
# mypy: implicit-reexport
# ruff: noqa: F401

import itertools
import json
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import dataclass
from io import BufferedReader
from queue import SimpleQueue
from time import monotonic
from typing import IO, Any, Concatenate, ParamSpec, TypeVar, cast

from ansible_collections.provision.cluster.plugins.module_utils import upgrades as node_upgrades
from ansible_collections.provision.cluster.plugins.module_utils.agent import (
    agent_loop,
    daemon_control,
    datasets,
    faults,
    log_files,
    node_control,
    node_fingerprint,
    observation,
    own_commands,
    packet_drops,
    queries,
    sampling,
    shaping,
    site_cache_receive,
    user_files,
    workdirs,
)
from ansible_collections.provision.cluster.plugins.module_utils.agent.services import (
    cql,
    hdfs,
    hdfs_data,
    histories,
    kafka_admin,
)

from provision.common.collection import node_code
from provision.common.processes import CancelScope, pause
from provision.errors import ProvisionError
from provision.nodes import Node
from provision.remote.errors import UnreachableError
from provision.remote.parallel import in_thread
from provision.remote.run import LOGIN, Command, run
from provision.remote.ssh import Ssh

P = ParamSpec("P")
R = TypeVar("R")

ANSWER_SECONDS = 300
CLEANUP_SECONDS = 10
_NO_PYTHON = 127
_START = f'[ -x "$1" ] || exit {_NO_PYTHON}; exec "$1" -Ic "$2"'
# The first line of stdin holds the sources and one call. The rest is that function's input.
_LOADER = (
    "import json, sys; packed, call = json.loads(sys.stdin.buffer.readline())" + node_code.LOADER
)


class NoPythonError(ProvisionError):
    """The node has no Python, and so has never run a role."""


@dataclass(frozen=True)
class NodeAgent:
    """The agent on one node. Each function gets the node's folder as its first argument."""

    ssh: Ssh
    node: Node

    def call(
        self, function: Callable[Concatenate[str, P], R], /, *args: P.args, **kwargs: P.kwargs
    ) -> R:
        """Return a function's result. Its OSError or ValueError is raised as a ProvisionError.

        An agent that has died is replaced before the call. The call itself is never repeated.
        """
        route, manager = self.node.host.route, self._manager
        if route:
            self.ssh.require_access(route)
        if not self.node.python:
            raise NoPythonError(f"{self.node.name} has no python3")
        try:
            return cast(R, manager.call(_describe(function, self.node.base_dir, *args, **kwargs)))
        finally:
            # The node is over the limit of shared connections.
            if route and not self.ssh.connections.socket(route):
                manager.close_if_idle()

    def call_if_python(
        self, function: Callable[Concatenate[str, P], R], /, *args: P.args, **kwargs: P.kwargs
    ) -> R | None:
        """Like `call`, but return None if the node has no Python."""
        try:
            return self.call(function, *args, **kwargs)
        except NoPythonError:
            return None

    def command(
        self, function: Callable[Concatenate[str, P], None], /, *args: P.args, **kwargs: P.kwargs
    ) -> Command:
        """Return a command for `run`, for a function that uses stdin or stdout or takes long."""
        first_line = _first_line(_describe(function, self.node.base_dir, *args, **kwargs))
        return Command(self.node, [self.node.interpreter, "-Ic", _LOADER], first_line, user=LOGIN)

    def begin_session(self, *, trusts_accounts: bool) -> None:
        """Have this agent end a sweep's processes and undo its faults when its input ends.

        From now on a dead agent is not replaced, as the sweep has to learn of the node's failure.
        """
        self.ssh.connect(self.node.host.route)
        self._manager.has_session = True
        self.call(workdirs.begin_session, self.node.runs_dir, trusts_accounts)

    def purge(self) -> None:
        """Stop the node's daemons and remove its folders."""
        self.call_if_python(node_control.purge, self.node.root, list(self.node.data_dirs))

    @property
    def _manager(self) -> "_AgentManager":
        key = self.node.name, self.node.host.route, self.node.interpreter
        return cast(
            _AgentManager, self.ssh.agents.setdefault(key, _AgentManager(self.ssh, self.node))
        )


class _AgentManager:
    """Starts a node's agent process, and starts it again if it has died."""

    def __init__(self, ssh: Ssh, node: Node) -> None:
        self.has_session = False
        self._ssh, self._node = ssh, node
        self._lock, self._callers = threading.Lock(), 0
        self._process: _AgentProcess | None = None

    def call(self, call: list[Any]) -> Any:
        with self._lock:
            self._callers += 1
        try:
            return self._live_process().ask(call)
        finally:
            with self._lock:
                self._callers -= 1

    def close_if_idle(self) -> None:
        with self._lock:
            if not (self._callers or self.has_session):
                self.close()

    def close(self) -> None:
        if process := self._process:
            self._process = None
            process.close(CLEANUP_SECONDS if self.has_session else 0)

    def _live_process(self) -> "_AgentProcess":
        process = self._process
        # Only an answer shows that the node has not rebooted or lost its connection.
        if process and (self.has_session or process.answers()):
            return process
        with self._lock:
            if self._process is process or not self._process:
                pause(0)
                self._process = _AgentProcess(self._ssh, self._node)
            return self._process


class _AgentProcess:
    """One run of `agent_loop.serve` on a node. Several threads may call it at once."""

    def __init__(self, ssh: Ssh, node: Node) -> None:
        self._ssh, self._node = ssh, node
        self._numbers = itertools.count()
        self._requests: SimpleQueue[bytes] = SimpleQueue()
        self._answers: dict[int, Future[dict[str, Any]]] = {}
        self._has_answered = False
        # A scope of its own, as the process outlasts the step that first needs it.
        self._scope = CancelScope()
        self._ended = in_thread(self._run, self._scope)

    def ask(self, call: list[Any]) -> Any:
        number, deadline = next(self._numbers), monotonic() + ANSWER_SECONDS
        self._answers[number] = answer = Future[dict[str, Any]]()
        self._requests.put(json.dumps([number, call]).encode() + b"\n")
        either: list[Future[Any]] = [answer, self._ended]
        while not wait(either, 0.1, "FIRST_COMPLETED").done:
            # This raises if the caller's own scope has been cancelled.
            pause(0)
            if monotonic() > deadline:
                self._scope.cancel()
                raise self._ssh.timeout_error(self._node.host.route, ANSWER_SECONDS)
        if not answer.done():
            raise self._ended.result()
        if "error" in (reply := answer.result()):
            raise ProvisionError(f"on {self._node.name}: {reply['error']}")
        return reply["result"]

    def answers(self) -> bool:
        """Return whether the process is alive. Raise if it turns out that it could not start."""
        if self._ended.done() or self._scope.cancelled.is_set():
            return False
        try:
            self.ask(_describe(agent_loop.ping))
        except UnreachableError:
            if not self._has_answered or self._scope.cancelled.is_set():
                raise
            return False
        return True

    def close(self, seconds: float) -> None:
        """End the input, and give the agent so many seconds to clean up."""
        self._requests.put(b"")
        wait([self._ended], seconds)
        self._scope.cancel()
        wait([self._ended], 1)

    def _run(self) -> ProvisionError:
        """Run the agent to its end, and return the error for the calls that it did not answer."""
        node, cause = self._node, "the connection closed"
        words = ["sh", "-c", _START, "sh", node.interpreter, _LOADER]
        try:
            [ended] = run(self._ssh, [Command(node.host.route, words, self._write, self._read)])
        except ProvisionError as error:
            return error
        except KeyboardInterrupt:
            pass
        else:
            if ended.login_error:
                return ended.login_error
            if ended.exit_code == _NO_PYTHON:
                return NoPythonError(f"{node.name} has no python3")
            # That is how Python fails.
            if ended.exit_code == 1:
                return ProvisionError(f"on {node.name}: {ended.cause}")
            cause = ended.cause.splitlines()[-1] if ended.stderr.strip() else cause
        finally:
            self._requests.put(b"")
        hint = "`provision status` shows whether it is back."
        return UnreachableError(f"cannot reach {node.name}: {cause}", hint=hint)

    def _write(self, stdin: IO[bytes]) -> None:
        request = _first_line(_describe(agent_loop.serve))
        while request:
            stdin.write(request)
            stdin.flush()
            request = self._requests.get()
        # A fork of this process may hold the pipe open, so an empty line ends the input too.
        stdin.write(b"\n")

    def _read(self, stdout: BufferedReader) -> None:
        for line in stdout:
            # A lost connection may cut the last line short.
            if line.endswith(b"\n"):
                number, reply = json.loads(line)
                self._has_answered = True
                self._answers.pop(number).set_result(reply)
        self._requests.put(b"")


def _describe(function: Callable[..., object], /, *args: object, **kwargs: object) -> list[Any]:
    return [function.__module__, function.__name__, args, kwargs]


def _first_line(call: list[Any]) -> bytes:
    return (
        json.dumps([node_code.packed("agent", "agent/services"), json.dumps(call)]).encode() + b"\n"
    )
