"""Recognise and end processes that we started, and never any other."""

from __future__ import annotations

import os
import signal
import time
from contextlib import suppress
from pathlib import Path
from typing import Iterable, NamedTuple

# A daemon's children inherit this variable, so they can be found after they leave its session.
MARK = "PROVISION_DAEMON"


class Process(NamedTuple):
    """A pid alone may be reused; with the boot and start time it names one process for good."""

    pid: int
    birth: str

    @classmethod
    def of(cls, pid: int, *, or_zombie: bool = False) -> Process | None:
        try:
            fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
        except OSError:
            return None
        state, threads, started = fields[0], int(fields[17]), int(fields[19])
        # A dead leader's other threads may still hold its ports.
        if state == b"Z" and threads <= 1 and not or_zombie:
            return None
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return cls(pid, f"{boot}/{started}")

    def age(self) -> float:
        """Return the seconds since the process started."""
        started = int(self.birth.rpartition("/")[2]) / os.sysconf("SC_CLK_TCK")
        return time.clock_gettime(time.CLOCK_BOOTTIME) - started

    def is_alive(self) -> bool:
        return Process.of(self.pid) == self

    def accepts_signals(self) -> bool:
        """Say whether the process is alive, and whether this account may signal it."""
        try:
            os.kill(self.pid, 0)
        except OSError:
            return False
        return self.is_alive()

    def send(self, number: signal.Signals) -> None:
        if self.is_alive():
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)


def marked(tokens: Iterable[str], variable: str = MARK) -> list[Process]:
    """The live processes that descend from those started with these tokens."""
    marks = {os.fsencode(f"{variable}={token}") for token in tokens}
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        process = Process.of(int(folder.name))
        with suppress(OSError):
            if process and marks.intersection((folder / "environ").read_bytes().split(b"\0")):
                found.append(process)
    return found


def with_descendants(ancestors: Iterable[Process]) -> list[Process]:
    found = list(dict.fromkeys(ancestors))
    children = children_by_parent() if found else {}
    for process in found:
        alive = filter(None, map(Process.of, children.pop(process.pid, ())))
        found += [child for child in alive if child not in found]
    return found


def children_by_parent() -> dict[int, list[int]]:
    children: dict[int, list[int]] = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            parent = int((folder / "stat").read_bytes().rpartition(b")")[2].split()[1])
            children.setdefault(parent, []).append(int(folder.name))
    return children


def session_of(leader: Process, log: Path | None = None) -> list[Process]:
    """Return the live processes of the session that the leader has started.

    After the leader's death, the session's id may be reused. The session then counts only if
    one of its processes still writes to the leader's `log`.
    """
    members, has_log = [], False
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if os.getsid(int(folder.name)) == leader.pid:
                members.append(Process.of(int(folder.name)))
                has_log = has_log or bool(log and log.samefile(folder / "fd/1"))
    return list(filter(None, members)) if has_log or leader.is_alive() else []


def end(processes: list[Process], grace: float) -> None:
    """Ask the processes to stop, and kill those that are still there after `grace` seconds."""
    for number, patience in ((signal.SIGTERM, grace), (signal.SIGKILL, 60)):
        for process in processes:
            process.send(number)
        deadline = time.monotonic() + patience
        while processes and time.monotonic() < deadline:
            time.sleep(0.05)
            processes = [process for process in processes if process.is_alive()]
    if processes:
        raise OSError(f"process {processes[0].pid} survived SIGKILL")
