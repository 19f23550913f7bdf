"""Find and end the processes that a sweep's runs have left on a node."""

from __future__ import annotations

import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from typing import Callable

from ..processes import Process, marked, with_descendants

# A run's processes inherit this variable, whose value is the cluster's folder of runs.
RUN = "PROVISION_RUN"
# Only a run's subreaper has this variable. It is needed as a daemon may rewrite its environment.
SUBREAPER = "PROVISION_SUBREAPER"
GRACE_SECONDS = 5


def find(runs: str) -> list[Process]:
    """Return the live processes of the runs that belong to this folder of runs."""
    subreapers = marked([runs], SUBREAPER)
    found = with_descendants([*subreapers, *marked([runs], RUN)])
    return [process for process in found if process not in subreapers]


def end(find_processes: Callable[[], list[Process]]) -> None:
    """End processes until none is found, as a dying process may start another."""
    began, asked = time.monotonic(), set()
    while found := find_processes():
        waited = time.monotonic() - began
        if waited > GRACE_SECONDS + 60:
            raise OSError(f"{described(found[0])} survived SIGKILL")
        number = signal.SIGKILL if waited > GRACE_SECONDS else signal.SIGTERM
        for process in found:
            if (process, number) not in asked:
                asked.add((process, number))
                _send(process, number)
        time.sleep(0.02)


def described(process: Process) -> str:
    with suppress(OSError):
        name = Path(f"/proc/{process.pid}/comm").read_text(errors="replace").strip()
        return f"{name} (process {process.pid})"
    return f"process {process.pid}"


def _send(process: Process, number: signal.Signals) -> None:
    try:
        process.send(number)
    except PermissionError:
        # The run has started the process through sudo.
        command = ["sudo", "-n", "sh", "-c", f"kill -{number.value} {process.pid}"]
        if subprocess.run(command, capture_output=True, check=False).returncode and (
            process.is_alive()
        ):
            raise OSError(f"may not end {described(process)}, which a run has started") from None
