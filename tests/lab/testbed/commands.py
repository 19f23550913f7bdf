"""Running programs, side by side too, and waiting for conditions."""

import shlex
import subprocess
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from . import LabError

Item = TypeVar("Item")

# All that the lab's machines see of an environment: none of the caller's leaks in.
CLEAN_ENVIRONMENT = {
    "PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
    "HOME": "/root",
    "LANG": "C.UTF-8",
}


def run(*argv: object, stdin: str = "", env: dict[str, str] | None = None) -> str:
    """Return a command's output, or raise with the end of it."""
    words = [str(word) for word in argv]
    done = subprocess.run(words, input=stdin, env=env, capture_output=True, text=True)
    if done.returncode != 0:
        output = f"{done.stdout[-2000:]}{done.stderr[-2000:]}"
        raise LabError(f"`{shlex.join(words)}` exited with {done.returncode}:\n{output}")
    return done.stdout


def in_parallel(action: Callable[[Item], object], items: Iterable[Item]) -> None:
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(action, items))


def wait_until(condition: Callable[[], object], what: str, timeout: float = 120) -> None:
    deadline = time.monotonic() + timeout
    while not condition():
        if time.monotonic() > deadline:
            raise LabError(f"waited {timeout:g} s in vain for {what}")
        time.sleep(0.2)
