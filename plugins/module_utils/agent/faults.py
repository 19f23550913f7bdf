"""Inject faults that last for a time, and heal them.

Each fault has a record under `faults/` and a process, its healer. Both exist before the fault
does. The healer undoes the fault when its time is up, so healing needs no controller.
"""

from __future__ import annotations

import os
import signal
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Iterator, Mapping

from ..background import detach_streams
from ..files import read_record, record_text, write
from ..processes import Process, end, marked, session_of, with_descendants
from ..supervisor import Daemon
from . import daemon_control, leftovers, packet_drops

# Seconds that the kernel keeps a table's peers for after their healer was due.
_KERNEL_MARGIN = 2


def pause(base_dir: str, fault: dict[str, Any], names: list[str]) -> list[str]:
    """Stop daemons and their descendants with SIGSTOP. Return the daemons that were running.

    A `fault` has an `id`, a `title` and its `seconds`. One that is `tied` ends with this agent.
    """
    daemons = _running(base_dir, names)
    roots = [process for process in (each.process for each in daemons.values()) if process]
    if any(map(_is_stopped, roots)):
        raise ValueError("a daemon is paused already; `provision heal` resumes it")
    if roots:
        tokens = [each.record["token"] for each in daemons.values()]
        with _injecting(base_dir, fault, paused=roots, tokens=tokens) as record:
            deadline = time.monotonic() + 30
            # A process may start another until it has stopped.
            while running := [each for each in _family(record) if not _is_stopped(each)]:
                if time.monotonic() > deadline:
                    raise OSError(f"{leftovers.described(running[0])} did not stop")
                for each in running:
                    each.send(signal.SIGSTOP)
                time.sleep(0.01)
    return list(daemons)


def take_down(
    base_dir: str, fault: dict[str, Any], names: list[str], signal_name: str | None
) -> list[str]:
    """Signal daemons, or else stop them, until the fault heals. Return those that were running."""
    daemons = _running(base_dir, names)
    # A stop removes a daemon's token, and each start makes a new one.
    down = [[name, d.record["token"] if signal_name else None] for name, d in daemons.items()]
    if daemons:
        with _injecting(base_dir, fault, down=down):
            for each in reversed(daemons.values()):
                if signal_name:
                    daemon_control.kill(base_dir, each.product, [each.name], signal_name)
                else:
                    daemon_control.stop(base_dir, each.product, [each.name])
    return list(daemons)


def drop(
    base_dir: str, fault: dict[str, Any], peers: list[str], ports: list[int], share: float
) -> str:
    """Drop a share of the peers' packets, except on SSH's `ports`. Return the table's name."""
    name, ttl = f"provision_fault_{fault['id']}", fault["seconds"] + _KERNEL_MARGIN
    with _injecting(base_dir, fault, table=name):
        packet_drops.add(packet_drops.table(name, peers, ports, share, ttl))
    return name


def active(base_dir: str) -> list[dict[str, Any]]:
    """Return the `title` and the `seconds_left` of each fault that holds."""
    return [
        {"title": each["title"], "seconds_left": max(0, each["ends"] - time.time())}
        for each in _records(base_dir, "*")
        if _observe(base_dir, each)["held"]
    ]


def heal(base_dir: str, which: str = "*", restart: bool = True) -> list[dict[str, Any]]:
    """Heal the fault with this id, or all. Return each one's title, and whether it still `held`."""
    healed = []
    for record in _records(base_dir, which):
        healed.append({"id": record["id"], "title": record["title"], **_observe(base_dir, record)})
        if not restart and "down" in record:
            _file(base_dir, record["id"]).unlink(missing_ok=True)
        # The healer undoes the fault as it ends, unless it was killed earlier.
        end([Process(*record["healer"])], grace=120)
        _undo(base_dir, record["id"])
    return healed


@contextmanager
def _injecting(base_dir: str, fault: Mapping[str, Any], **effect: Any) -> Iterator[dict[str, Any]]:
    """Start the healer and write the record. The fault's time counts from the block's end."""
    agent, (is_injected, injecting) = Process.of(os.getpid()), os.pipe()
    if not (pid := os.fork()):
        try:
            os.setsid()
            os.dup2(is_injected, 3)
            os.closerange(4, max(int(each.name) for each in Path("/proc/self/fd").iterdir()) + 1)
            detach_streams()
            _run_healer(base_dir, fault, agent if fault["tied"] else None)
        finally:
            os._exit(0)
    threading.Thread(target=os.waitpid, args=(pid, 0), daemon=True).start()
    try:
        named = {"id": fault["id"], "title": fault["title"], "healer": Process.of(pid)}
        record = {**named, "ends": time.time() + fault["seconds"], **effect}
        # No fault outlasts a power cut, and waiting for a busy disk would delay the fault.
        write(_file(base_dir, fault["id"]), record_text(record).encode())
        yield record
    finally:
        os.close(is_injected)
        os.close(injecting)


def _run_healer(base_dir: str, fault: Mapping[str, Any], agent: Process | None) -> None:
    signals: list[int] = []
    for each in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        signal.signal(each, lambda number, frame: signals.append(number))
    # The pipe closes once the fault is injected, or the agent has died.
    os.read(3, 1)
    deadline = time.monotonic() + fault["seconds"]
    paused = [Process(*p) for p in read_record(_file(base_dir, fault["id"])).get("paused", ())]
    while not signals and time.monotonic() < deadline and (not agent or agent.is_alive()):
        # `start`, `stop` and `kill` reach a daemon's first process, and the others must follow.
        if not all(map(_is_stopped, paused)):
            break
        time.sleep(0.1)
    _undo(base_dir, fault["id"])


def _undo(base_dir: str, fault_id: str) -> None:
    file = _file(base_dir, fault_id)
    record = read_record(file)
    if "table" in record:
        packet_drops.remove(record["table"])
    if "paused" in record:
        for process in _family(record):
            process.send(signal.SIGCONT)
    try:
        for name, token in record.get("down", ()):
            daemon = _daemon(base_dir, name)
            # Otherwise the user has started or stopped the daemon since.
            if daemon.record.get("token") == token:
                daemon_control.start(base_dir, daemon.product, [daemon.name])
    finally:
        file.unlink(missing_ok=True)


def _observe(base_dir: str, record: Mapping[str, Any]) -> dict[str, Any]:
    if "table" in record:
        counts = packet_drops.counts(record["table"])
        return {"held": counts is not None, **(counts or {})}
    if "paused" in record:
        return {"held": all(_is_stopped(Process(*each)) for each in record["paused"])}
    daemons = [(_daemon(base_dir, name), token) for name, token in record["down"]]
    return {"held": all(d.record.get("token") == t and not d.process for d, t in daemons)}


def _family(record: Mapping[str, Any]) -> list[Process]:
    roots = [Process(*each) for each in record["paused"]]
    alive = [each for each in roots if each.is_alive()]
    sessions = [member for each in alive for member in session_of(each)]
    return with_descendants([*alive, *sessions, *marked(record["tokens"])])


def _is_stopped(process: Process) -> bool:
    with suppress(OSError):
        state = Path(f"/proc/{process.pid}/stat").read_bytes().rpartition(b")")[2].split()[0]
        return state in (b"T", b"t") and process.is_alive()
    return False


def _running(base_dir: str, names: list[str]) -> dict[str, Daemon]:
    daemons = {name: _daemon(base_dir, name) for name in names}
    return {name: daemon for name, daemon in daemons.items() if daemon.process}


def _daemon(base_dir: str, name: str) -> Daemon:
    return Daemon(base_dir, *name.split("."))


def _records(base_dir: str, which: str) -> list[dict[str, Any]]:
    records = []
    for file in Path(base_dir, "faults").glob(f"{which}.json"):
        # Its healer may remove the file at any moment, and a power cut may leave it empty.
        with suppress(FileNotFoundError):
            records.append(read_record(file) if file.stat().st_size else {})
    return sorted(filter(None, records), key=lambda each: each["ends"])


def _file(base_dir: str, fault_id: str) -> Path:
    return Path(base_dir, "faults", f"{fault_id}.json")
