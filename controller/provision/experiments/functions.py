"""Call a program's function in place of `run`."""

import inspect
import math
import signal
import threading
import time
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import dataclass
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from provision.errors import InputError
from provision.experiments.metrics import log_of
from provision.experiments.parameters import COLUMNS, Value
from provision.station import Ending


class _TimeIsUp(BaseException):
    """Not an Exception, which the function might catch."""


@dataclass(frozen=True)
class Outcome:
    ending: Ending
    metrics: dict[str, Value]
    problem: str | None


def call(function: Callable[[Any], Any], run: Any, folder: Path, timeout: float | None) -> Outcome:
    with suppress(OSError, TypeError):
        (folder / "command.py").write_text(inspect.getsource(function), "utf-8")
    code: int | None = 0
    returned, problem = None, None
    began, clock = time.time(), time.monotonic()
    stdout, stderr = (log_of(folder, stream, None) for stream in ("stdout", "stderr"))
    with stdout.open("w", encoding="utf-8") as out, stderr.open("w", encoding="utf-8") as errors:
        try:
            with redirect_stdout(out), _limit(timeout):
                returned = function(run)
        except _TimeIsUp:
            code = None
        except Exception as error:
            traceback.print_exception(error, file=errors)
            code, problem = 1, f"{type(error).__name__}: {error}"
    ending = Ending(code, began, time.monotonic() - clock)
    if not isinstance(returned, Mapping | None):
        raise InputError(f"the function should return a mapping of metrics, not {returned!r}")
    if taken := [name for name in returned or () if name in (*COLUMNS, *run.parameters)]:
        raise InputError(
            f"the function returned {taken[0]}, which is a column already",
            hint="Give that metric another name.",
        )
    return Outcome(ending, {str(k): _plain(v) for k, v in (returned or {}).items()}, problem)


def _plain(value: object) -> Value:
    """NumPy's numbers too."""
    if isinstance(value, Real) and not isinstance(value, bool):
        number = int(value) if isinstance(value, Integral) else float(value)
        return number if math.isfinite(number) else str(number)
    return value if isinstance(value, bool) else str(value)


@contextmanager
def _limit(seconds: float | None) -> Iterator[None]:
    def ring(number: int, frame: object) -> None:
        raise _TimeIsUp

    if seconds is None:
        yield
        return
    if threading.current_thread() is not threading.main_thread():
        raise InputError(
            "a function's `timeout` works only in the main thread",
            hint="Run the sweep there, or leave out `timeout`.",
        )
    earlier = signal.signal(signal.SIGALRM, ring)
    try:
        signal.setitimer(signal.ITIMER_REAL, seconds)
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, earlier)
