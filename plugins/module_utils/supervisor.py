"""Start, watch and stop a node's daemons, each described by a record under `run/`."""

from __future__ import annotations

import os
import pwd
import re
import resource
import secrets
import signal
import subprocess
import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, Iterable, Mapping

from . import commands, secret_files
from .files import read_record, write, write_record
from .probes import attainable, problem
from .processes import MARK, Process, end, marked, session_of, with_descendants
from .system import MOST_OPEN_FILES, STOP_GRACE, system_name
from .systemd import Unit


class DaemonError(OSError):
    """A daemon did not start or did not become ready."""


class Daemon:
    def __init__(self, base_dir: str, product: str, name: str) -> None:
        self.product = product
        self.name = name
        self.log = Path(base_dir, product, "logs", f"{name}.log")
        self._unit_name = f"{system_name(base_dir)}-{product}-{name}.service"
        self._file = Path(base_dir, "run", f"{product}.{name}.json")
        # Which process has printed which patterns, as its log may be rotated afterwards.
        self._seen = self._file.with_suffix(".seen")
        self._service_dir = Path(base_dir, product)
        self.record = read_record(self._file)

    @classmethod
    def recorded(cls, base_dir: str, product: str = "*") -> list[Daemon]:
        files = sorted(Path(base_dir, "run").glob(f"{product}.*.json"))
        return [cls(base_dir, *file.stem.split(".")) for file in files]

    @property
    def unit(self) -> Unit | None:
        return Unit(self.record["unit"]) if self.record.get("unit") else None

    @property
    def process(self) -> Process | None:
        """The daemon's process, if it is alive."""
        if self.unit:
            return Process.of(self.unit.pid)
        if not self.record.get("process"):
            return None
        process = Process(*self.record["process"])
        return process if process.is_alive() else None

    def session(self) -> list[Process]:
        """Return the processes of the daemon's session, unless systemd keeps track of them."""
        started = None if self.unit else self.record.get("process")
        return session_of(Process(*started), self.log) if started else []

    def remember(self, **fields: Any) -> None:
        self.record.update(fields)
        write_record(self._file, self.record)

    def forget(self) -> None:
        self._seen.unlink(missing_ok=True)
        self._file.unlink(missing_ok=True)
        self.record = {}

    def set_up(self, spec: Mapping[str, Any], setups: Iterable[Mapping[str, Any]] = ()) -> None:
        """Record the daemon, and run each setup unless its file exists."""
        user = spec["user"]
        # These are on disk first, so that whatever starts can be stopped after any crash.
        self.remember(
            token=secrets.token_hex(16),
            unit=self._unit_name if spec["systemd"] else None,
            user=user,
            env=commands.environment(user, spec["env"]),
            cwd=spec.get("cwd"),
            command=spec["command"],
        )
        self.run_steps(setups)

    def run_steps(self, setups: Iterable[Mapping[str, Any]]) -> None:
        """Run each step's command as the daemon would run, unless a file says that it has run.

        The step itself makes the file that it `creates`. Its `mark` is written here.
        """
        for setup in setups:
            if any(Path(setup[key]).exists() for key in ("creates", "mark") if key in setup):
                continue
            if self._spawn(setup["command"]).wait():
                raise DaemonError(f"{self.name} could not be set up. {self.last_output()}")
            if "mark" in setup:
                write(Path(setup["mark"]), b"", durable=True)

    def start(self, spec: Mapping[str, Any], this_start: Iterable[str] = ()) -> None:
        """Run the command of a daemon that has been set up, with `this_start` added."""
        if self.unit:
            self._open_log().close()
            self.unit.start(spec, self.record["env"], self.log, list(this_start))
        else:
            started = self._spawn([*spec["command"], *this_start])
            # A daemon that has already died may have left children in its session.
            self.remember(process=Process.of(started.pid, or_zombie=True))

    def reload(self, command: list[str]) -> bool:
        """Have it read some settings again, and say whether it did."""
        return not self._spawn(command).wait()

    def _open_log(self) -> BinaryIO:
        # The folder is the service user's, who must not be able to aim root at another file.
        flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_NOFOLLOW
        log = os.fdopen(os.open(self.log, flags, 0o644), "ab")
        # Log rotation acts as that user.
        os.fchown(log.fileno(), pwd.getpwnam(self.record["user"]).pw_uid, -1)
        self.remember(log_offset=log.tell())
        return log

    @property
    def _env(self) -> dict[str, str]:
        return secret_files.filled(self._service_dir, self.record["env"])

    def _spawn(self, command: list[str]) -> subprocess.Popen[bytes]:
        with self._open_log() as log:
            return subprocess.Popen(
                command,
                env={**self._env, MARK: self.record["token"]},
                cwd=self.record.get("cwd") or self.log.parent,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                preexec_fn=partial(_become, pwd.getpwnam(self.record["user"])),
            )

    def problem(self, missing: Mapping[str, int] | None = None) -> str | None:
        """Return why the daemon is not ready, or None. `missing` counts the absent hosts."""
        if not (process := self.process):
            return "not running"
        probes = attainable(self.record.get("probes", []), missing or {})
        return next(filter(None, (self._problem(each, process) for each in probes)), None)

    def _problem(self, probe: Mapping[str, Any], process: Process) -> str | None:
        if "uptime" in probe:
            return None if process.age() >= probe["uptime"] else "it has only just started"
        if "log" in probe:
            has_printed = self._has_printed(probe["log"], process)
            return (
                None if has_printed else str(probe.get("unmet", f"its log lacks {probe['log']!r}"))
            )
        return problem(probe, self._env, self.product)

    def _has_printed(self, pattern: str, process: Process) -> bool:
        entry = f"{process} {pattern!r}\n".encode()
        seen = self._seen.read_bytes() if self._seen.exists() else b""
        if entry in seen:
            return True
        with suppress(FileNotFoundError), self.log.open("rb") as log:
            start = self.record["log_offset"]
            log.seek(start if start <= self.log.stat().st_size else 0)
            if any(
                re.search(pattern, line.decode(errors="replace").rstrip("\r\n")) for line in log
            ):
                # Another command may be noting the same.
                with suppress(OSError):
                    write(self._seen, seen + entry)
                return True
        return False

    def last_output(self) -> str:
        with self.log.open("rb") as log:
            size, start = self.log.stat().st_size, self.record["log_offset"]
            was_rotated = start > size
            log.seek(max(0 if was_rotated else start, size - 65536))
            text = log.read().decode(errors="replace")
        lines = secret_files.masked(self._service_dir, text).splitlines()
        # Stack frames would push the cause out of view.
        lines = [line[:300] for line in lines if line.strip() and not line.startswith("\t")]
        return "\n".join([f"Last output in {self.log}:", *lines[-15:]])


def _become(account: pwd.struct_passwd) -> None:
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    os.umask(0o077)
    if account.pw_uid != os.getuid():
        raised = {resource.RLIMIT_NOFILE: MOST_OPEN_FILES, resource.RLIMIT_MEMLOCK: -1}
        for kind, limit in raised.items():
            # Root in a container may not raise them.
            with suppress(ValueError, OSError):
                resource.setrlimit(kind, (limit, limit))
        os.initgroups(account.pw_name, account.pw_gid)
        os.setgid(account.pw_gid)
        os.setuid(account.pw_uid)


def stop(daemons: list[Daemon], grace: float = STOP_GRACE) -> None:
    """Stop the daemons together, then whatever they had started."""
    processes = [process for process in (daemon.process for daemon in daemons) if process]
    units = [daemon.unit for daemon in daemons if daemon.unit]
    tokens = [daemon.record["token"] for daemon in daemons if daemon.record]
    # Listed first, as nothing links a child with another environment to a daemon that has ended.
    sessions = [process for daemon in daemons for process in daemon.session()]
    strays = with_descendants([*sessions, *marked(tokens)])
    for process in processes:
        # One that was sent SIGSTOP could not hear the request.
        process.send(signal.SIGCONT)
    for unit in units:
        unit.begin_to_stop()
    end(processes, grace)
    for unit in units:
        unit.remove()
    while strays := _left(strays, tokens):
        end(strays, min(grace, 2))
    for daemon in daemons:
        daemon.forget()


def _left(strays: list[Process], tokens: list[str]) -> list[Process]:
    found = with_descendants([*filter(Process.is_alive, strays), *marked(tokens)])
    # What a daemon has started through sudo is beyond an ordinary account.
    return [process for process in found if process.accepts_signals()]


def wait(daemons: list[Daemon], timeout: float, missing: Mapping[str, int] | None = None) -> None:
    """Return once every daemon passes its probes; fail as soon as one has died.

    The timeout counts from the last progress, which is a reason that was not given before.
    """
    deadline, seen = time.monotonic() + timeout, set()
    # Taken once, since systemd would put a new process in the place of one that died.
    processes = [daemon.process for daemon in daemons]
    for awaited in daemons:
        while reason := awaited.problem(missing):
            for daemon, process in zip(daemons, processes):
                if not (process and process.is_alive()):
                    raise DaemonError(f"{daemon.name} has exited. {daemon.last_output()}")
            if reason not in seen:
                seen.add(reason)
                deadline = time.monotonic() + timeout
            if time.monotonic() > deadline:
                raise DaemonError(
                    f"{awaited.name} is not ready after {timeout} s: {reason}. "
                    f"{awaited.last_output()}"
                )
            time.sleep(0.5)
