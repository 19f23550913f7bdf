"""Ctrl-C, a hang-up and a request to terminate: one interruption, wherever it lands."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def interruptible() -> Iterator[None]:
    received: list[int] = []

    def interrupt(number: int, frame: object) -> None:
        received.append(number)
        raise KeyboardInterrupt

    def send_again(lost: Any) -> None:
        """Python drops an exception that is raised while it disposes of an object."""
        if received and lost.exc_type is KeyboardInterrupt:
            main = threading.main_thread().ident
            threading.Timer(0.05, signal.pthread_kill, [main, received[-1]]).start()
        else:
            sys.__unraisablehook__(lost)

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        # Not one that is ignored, as under nohup.
        if signal.getsignal(number) in (signal.SIG_DFL, signal.default_int_handler):
            signal.signal(number, interrupt)
    sys.unraisablehook = send_again
    try:
        yield
    except Exception as error:
        # A library that is being imported may wrap it, and a terminal that has gone fails writes.
        if received:
            raise KeyboardInterrupt from error
        raise
