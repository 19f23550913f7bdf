"""Call a Python function of the user's in place of the command `run`, and end what it starts."""

import ctypes
import inspect
import io
import logging
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout, suppress
from dataclasses import dataclass
from decimal import Decimal
from functools import cache, partial
from logging import StreamHandler
from math import isfinite
from numbers import Integral, Real
from pathlib import Path
from typing import Any, TextIO

from provision.cluster import Cluster
from provision.common.collection import leftovers, processes
from provision.errors import InputError
from provision.experiments.sweeps.parameters import COLUMNS, Parameters, Value
from provision.experiments.sweeps.run_files import log_of
from provision.operations.session import TimedResult

_PR_SET_CHILD_SUBREAPER = 36
# The pools of multiprocessing and joblib keep their workers for the next call.
_POOLS = (b"multiprocessing.", b"loky.")
# Children that were adopted or ended, until they have been waited for.
_unreaped: set[int] = set()


class _TimeIsUp(BaseException):
    """Raised at the timeout. It is no Exception, because the function might catch those."""


@dataclass(frozen=True)
class Run:
    """The argument of a function that takes the place of `run`, and may return metrics."""

    cluster: Cluster
    parameters: Parameters
    repeat: int
    input: str
    output: str
    # The run's folder on this machine, and its working folder on the first node of `on`.
    folder: Path
    working_folder: str
    # All the variables that a command's template would get.
    variables: Mapping[str, Any]


Function = Callable[[Run], Mapping[str, Any] | None]


def call(
    function: Function, run: Run, timeout: float | None
) -> tuple[TimedResult, dict[str, Value], str | None]:
    """Return how the function ended, the metrics that it returned, and its error if it had one."""
    with suppress(OSError, TypeError):
        (run.folder / "command.py").write_text(inspect.getsource(_definition(function)), "utf-8")
    code: int | None = 0
    returned, problem = None, None
    with _output_to(run.folder):
        began, clock = time.time(), time.monotonic()
        try:
            with _time_limit(timeout):
                returned = function(run)
        except _TimeIsUp:
            code = None
        except SystemExit as error:
            if _is_from_a_signal(error):
                raise
            if isinstance(error.code, int | None):
                code = int(error.code or 0)
            else:
                print(error.code, file=sys.stderr)
                code, problem = 1, f"the run exited with: {error.code}"
        except Exception as error:
            traceback.print_exception(error)
            code, problem = 1, f"{type(error).__name__}: {error}"
        result = TimedResult(code, began, time.monotonic() - clock)
    if not isinstance(returned, Mapping | None):
        raise InputError(f"the function should return a mapping of metrics, not {returned!r}")
    if taken := [name for name in returned or () if name in (*COLUMNS, *run.parameters)]:
        raise InputError(
            f"the function returned {taken[0]}, which is a column already",
            hint="Give that metric another name.",
        )
    return result, {str(k): _plain(v) for k, v in (returned or {}).items()}, problem


def _definition(function: Any) -> Any:
    """Return the function or class that holds a callable's code."""
    while isinstance(function, partial):
        function = function.func
    return function if inspect.isroutine(function) else type(function)


def _is_from_a_signal(error: SystemExit) -> bool:
    """Say whether a signal handler called `sys.exit`, which is meant to end the whole program."""
    handlers = (_definition(signal.getsignal(number)) for number in signal.valid_signals())
    codes = {getattr(handler, "__code__", None) for handler in handlers}
    return any(frame.f_code in codes for frame, _ in traceback.walk_tb(error.__traceback__))


@contextmanager
def _output_to(folder: Path) -> Iterator[None]:
    """Send this process's output to the run's logs: its descriptors, streams and log handlers."""
    loggers = [logging.root, *logging.root.manager.loggerDict.values()]
    handlers = [h for each in loggers if isinstance(each, logging.Logger) for h in each.handlers]
    streams = (1, "stdout", sys.stdout, redirect_stdout), (2, "stderr", sys.stderr, redirect_stderr)
    with ExitStack() as undo:
        _flush()
        for number, name, earlier, redirect in streams:
            saved = os.dup(number)
            undo.callback(os.close, saved)
            undo.callback(os.dup2, saved, number)
            with log_of(folder, name, None).open("ab") as log:
                os.dup2(log.fileno(), number)
            undo.enter_context(redirect(_stream(number)))
            # In a notebook, the stream that a handler holds is not the descriptor.
            for handler in handlers:
                if isinstance(handler, StreamHandler) and vars(handler).get("stream") is earlier:
                    undo.callback(handler.setStream, handler.setStream(_stream(number)))
        undo.callback(_flush)
        yield


@cache
def _stream(descriptor: int) -> TextIO:
    """Return a stream that stays open, as a log handler from one run still uses it in the next."""
    raw = io.FileIO(descriptor, "w", closefd=False)
    return io.TextIOWrapper(raw, "utf-8", "backslashreplace", write_through=True)


def _flush() -> None:
    for stream in filter(None, (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__)):
        stream.flush()
    # Flush what an extension has printed with C's stdio.
    ctypes.CDLL(None).fflush(None)


def _plain(value: object) -> Value:
    """Convert a returned value, such as a NumPy number, to one that JSON can store."""
    if isinstance(value, Real | Decimal) and not isinstance(value, bool):
        number = int(value) if isinstance(value, Integral) else float(value)
        return number if isfinite(number) else str(number)
    return value if isinstance(value, bool) else "" if value is None else str(value)


@contextmanager
def _time_limit(seconds: float | None) -> Iterator[None]:
    def on_alarm(number: int, frame: object) -> None:
        raise _TimeIsUp

    if seconds is None:
        yield
        return
    if threading.current_thread() is not threading.main_thread():
        raise InputError(
            "a function's `timeout` works only in the main thread",
            hint="Run the sweep there, or leave out `timeout`.",
        )
    earlier = signal.signal(signal.SIGALRM, on_alarm)
    try:
        signal.setitimer(signal.ITIMER_REAL, seconds)
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, earlier)


@contextmanager
def ending_children() -> Iterator[None]:
    """Adopt the daemons that the block starts, and end them with its other child processes."""
    earlier = _children()

    def new() -> list[processes.Process]:
        own = (processes.Process.of(pid) for pid in _children() - earlier if not _must_stay(pid))
        return processes.with_descendants(filter(None, own))

    prctl = ctypes.CDLL(None).prctl
    prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    try:
        yield
    finally:
        try:
            leftovers.end(new)
        finally:
            prctl(_PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0)
        now = _children()
        _unreaped.intersection_update(now)
        _unreaped.update(now - earlier)
        for pid in _unreaped:
            with suppress(ChildProcessError):
                os.waitpid(pid, os.WNOHANG)


def _children() -> set[int]:
    return set(processes.children_by_parent().get(os.getpid(), ()))


def _must_stay(pid: int) -> bool:
    """Say whether a process is a pool's worker, or was started for the cluster."""
    try:
        command = Path(f"/proc/{pid}/cmdline").read_bytes()
        environment = Path(f"/proc/{pid}/environ").read_bytes()
    except OSError:
        return True
    is_fork = command == Path("/proc/self/cmdline").read_bytes()
    marks = (f"{name}=".encode() for name in (processes.MARK, leftovers.SUBREAPER))
    return is_fork or any(map(command.__contains__, _POOLS)) or any(m in environment for m in marks)
