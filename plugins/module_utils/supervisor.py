"""Start, watch and stop a node's daemons, each described by a record under `run/`."""

from __future__ import annotations

import json
import os
import pwd
import resource
import secrets
import subprocess
import time
from functools import partial
from pathlib import Path
from typing import Any, Mapping

from .probes import problem
from .processes import MARK, Process, end, marked

RECORD_FORMAT = 1
STOP_GRACE = 60
SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


class DaemonError(Exception):
    """A daemon did not start or did not become ready."""


class Daemon:
    def __init__(self, base_dir: str, product: str, name: str) -> None:
        self.product = product
        self.name = name
        self.log = Path(base_dir, product, "logs", f"{name}.log")
        self._file = Path(base_dir, "run", f"{product}.{name}.json")
        self.record: dict[str, Any] = {}
        if self._file.exists():
            self.record = json.loads(self._file.read_bytes())

    @classmethod
    def recorded(cls, base_dir: str, product: str = "*") -> list[Daemon]:
        files = sorted(Path(base_dir, "run").glob(f"{product}.*.json"))
        return [cls(base_dir, *file.stem.split(".")) for file in files]

    @property
    def process(self) -> Process | None:
        """The daemon's process, if it is alive."""
        if not self.record.get("process"):
            return None
        process = Process(*self.record["process"])
        return process if process.is_alive() else None

    def remember(self, **fields: Any) -> None:
        self.record.update(fields, format=RECORD_FORMAT)
        draft = self._file.with_suffix(".new")
        draft.parent.mkdir(parents=True, exist_ok=True)
        draft.write_text(json.dumps(self.record, indent=2))
        draft.replace(self._file)

    def forget(self) -> None:
        self._file.unlink(missing_ok=True)
        self.record = {}

    def start(self, user: str, env: Mapping[str, str], spec: Mapping[str, Any]) -> None:
        account = pwd.getpwnam(user)
        # Nothing is inherited: a stray HADOOP_CONF_DIR in a login shell must not reach a daemon.
        env = {"PATH": SYSTEM_PATH, "LANG": "C.UTF-8", "HOME": account.pw_dir, "USER": user, **env}
        # The token is on disk first, so that whatever starts can be stopped after any crash.
        self.remember(token=secrets.token_hex(16), user=user, env=env, command=spec["command"])
        setup = spec.get("setup")
        if setup and not Path(setup["creates"]).exists() and self._spawn(setup["command"]).wait():
            raise DaemonError(f"{self.name} could not be set up. {self.last_output()}")
        child = self._spawn([*spec["command"], *(spec.get("this_start") or ())])
        self.remember(process=Process.of(child.pid))

    def _spawn(self, command: list[str]) -> subprocess.Popen[bytes]:
        with self.log.open("ab") as log:
            self.remember(log_offset=log.tell())
            return subprocess.Popen(
                command,
                env={**self.record["env"], MARK: self.record["token"]},
                cwd=self.log.parent,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                preexec_fn=partial(_become, pwd.getpwnam(self.record["user"])),
            )

    def problem(self, probes: list[dict[str, Any]] | None = None) -> str | None:
        """Why the daemon is not doing its job, or None if it is."""
        if not self.process:
            return "not running"
        probes = probes or self.record.get("probes", [])
        return next(filter(None, (problem(probe, self.record["env"]) for probe in probes)), None)

    def last_output(self) -> str:
        with self.log.open("rb") as log:
            log.seek(max(self.record["log_offset"], self.log.stat().st_size - 65536))
            lines = log.read().decode(errors="replace").splitlines()
        # Stack frames would push the cause out of view.
        lines = [line[:300] for line in lines if line.strip() and not line.startswith("\t")]
        return "\n".join([f"Last output in {self.log}:", *lines[-15:]])


def _become(account: pwd.struct_passwd) -> None:
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    os.umask(0o022)
    if account.pw_uid != os.getuid():
        os.initgroups(account.pw_name, account.pw_gid)
        os.setgid(account.pw_gid)
        os.setuid(account.pw_uid)


def stop(daemons: list[Daemon], grace: float = STOP_GRACE) -> None:
    """Stop the daemons together, then whatever they had started."""
    end([process for process in (daemon.process for daemon in daemons) if process], grace)
    tokens = [daemon.record["token"] for daemon in daemons if daemon.record]
    while tokens and (strays := marked(tokens)):
        end(strays, min(grace, 2))
    for daemon in daemons:
        daemon.forget()


def wait(daemons: list[Daemon], timeout: float, probes: list[dict[str, Any]] | None = None) -> None:
    """Return once every daemon passes its probes; fail as soon as one has died."""
    deadline = time.monotonic() + timeout
    for awaited in daemons:
        while reason := awaited.problem(probes):
            for daemon in daemons:
                if not daemon.process:
                    raise DaemonError(f"{daemon.name} has exited. {daemon.last_output()}")
            if time.monotonic() > deadline:
                raise DaemonError(
                    f"{awaited.name} is not ready after {timeout} s: {reason}. "
                    f"{awaited.last_output()}"
                )
            time.sleep(0.5)
