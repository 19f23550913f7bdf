"""Child processes that end with the command that started them, however that ends."""

import os
import signal
import subprocess
import threading
from collections.abc import Sequence
from contextlib import suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any, AnyStr
from weakref import WeakSet

# Runs a command, and sends signal $1 to its process group if this process dies. Nothing is ever
# written to the pipe in $0, so the read returns only then.
_WATCHDOG = """
{ read -r _; kill "-$1" 0; } < "/dev/fd/$0" > /dev/null 2>&1 &
shift
exec 3>&2 2> /dev/null
(exec "$@" 2>&3 3>&-)
status=$?
kill $!; wait
exit $status
"""


class CancelScope:
    """A group of threads that can be cancelled, since Ctrl-C reaches only the main thread."""

    def __init__(self) -> None:
        self.cancelled = threading.Event()
        self.lock = threading.Lock()
        self.processes: WeakSet[subprocess.Popen[Any]] = WeakSet()

    def cancel(self) -> None:
        """End the threads' processes, and interrupt each thread at its next process or pause."""
        with self.lock:
            self.cancelled.set()
            for process in self.processes:
                process.terminate()


current_scope: ContextVar[CancelScope | None] = ContextVar("cancel_scope", default=None)


def pause(seconds: float) -> None:
    """Sleep, but raise KeyboardInterrupt as soon as the current scope is cancelled."""
    if (current_scope.get() or CancelScope()).cancelled.wait(seconds):
        raise KeyboardInterrupt


class ManagedProcess(subprocess.Popen[AnyStr]):
    """A command that ends, with all its children, when it is signalled or this process dies."""

    def __init__(self, command: Sequence[str | Path], **options: Any) -> None:
        scope, pipe = current_scope.get() or CancelScope(), _parent_pipe()
        # OpenSSH 9.2 can miss a SIGTERM until its next keepalive, and has nothing to clean up.
        self._stop_signal = signal.SIGKILL if command[0] == "ssh" else signal.SIGTERM
        with scope.lock:
            if scope.cancelled.is_set():
                raise KeyboardInterrupt
            super().__init__(
                ["/bin/sh", "-c", _WATCHDOG, str(pipe), str(self._stop_signal.value), *command],
                pass_fds=[pipe],
                start_new_session=True,
                **options,
            )
            scope.processes.add(self)

    def terminate(self) -> None:
        self.send_signal(self._stop_signal)

    def send_signal(self, sig: int) -> None:
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(self.pid, sig)


@cache
def _parent_pipe() -> int:
    """Return the reading end of a pipe whose writing end only this process holds."""
    return os.pipe()[0]
