"""Bring home all that explains a cluster's results."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from pydantic_core import to_json

from provision.daily import redaction
from provision.daily.copies.get import get, staging_in
from provision.daily.packing import unpacking
from provision.daily.settings import Setting, in_force
from provision.errors import InputError, ProvisionError
from provision.nodes import Node
from provision.remote.errands import Errand, require_all, run_script
from provision.remote.shell import in_parallel
from provision.services import Packaged
from provision.tenancy import Tenancy

FORMAT = 1
# The manifest moves in last, and so marks a collection that is whole.
_ENTRIES = ("logs", "applications", "history", "settings", "manifest.json")
_LOGS = """
cd "$1" 2>/dev/null || exit 0
shift
[ $# = 0 ] || find $* -type f -print0 2>/dev/null |
  tar -cf - --null -T - --ignore-failed-read --warning=none || [ $? = 1 ]
"""
_HARDWARE = """
sed -n 's/^model name[^:]*: //p' /proc/cpuinfo | head -n 1 | tr -d '\\n'; echo
getconf _NPROCESSORS_ONLN
sed -n 's/^MemTotal: *\\([0-9]*\\).*/\\1/p' /proc/meminfo
uname -m
uname -r
(. /etc/os-release; echo "$PRETTY_NAME") 2>/dev/null || echo
java -version 2>&1 | sed -n 's/.* version "\\(.*\\)".*/\\1/p' | tr -d '\\n'; echo
lsblk -dnr -o NAME,SIZE -e 7,1 2>/dev/null || true
"""


@dataclass(frozen=True)
class Collection:
    folder: Path
    files: int
    # Why each part that is not there could not be had.
    missing: list[str]


def collect(tenancy: Tenancy, folder: Path) -> Collection:
    if taken := [name for name in _ENTRIES if os.path.lexists(folder / name)]:
        raise InputError(f"{folder / taken[-1]} exists already", hint="Name another folder.")
    with staging_in(folder) as staging:
        collector = _Collector(tenancy, staging)
        files = collector.gather()
        for name in _ENTRIES:
            if (staging / name).exists():
                (staging / name).rename(folder / name)
    return Collection(folder, files, collector.missing)


class _Collector:
    def __init__(self, tenancy: Tenancy, folder: Path) -> None:
        self._tenancy = tenancy
        self._folder = folder
        self._spec = tenancy.state.spec.normalised()
        self._secrets = set(redaction.secrets_in(self._spec))
        self._secrets.update(file.read_text().strip() for file in tenancy.store.secrets.glob("*"))
        self._hardware: dict[Node, dict[str, Any]] = {}
        self.missing: list[str] = []

    def gather(self) -> int:
        state, progress = self._tenancy.state, self._tenancy.progress
        with progress.phase("Collecting the nodes' logs"):
            in_parallel(self._visit, state.nodes)
        for service in state.spec.services.packaged:
            with self._unless_it_fails(f"{service.name}'s settings and history"):
                self._histories(service, self._settings(service))
            with self._unless_it_fails(f"{service.name}'s application logs"):
                self._applications(service)
        with progress.phase("Taking the secrets out"):
            for job in self._folder.glob("history/**/job_*_conf.xml"):
                self._secrets.update(redaction.secrets_of_job(job))
            # A stock password, such as "cassandra", is no secret and is on every line of the logs.
            self._secrets -= {service.name for service in state.spec.services.packaged}
            files = [path for path in self._folder.rglob("*") if path.is_file()]
            for file in files:
                if not file.is_relative_to(self._folder / "settings"):
                    redaction.blot_out(file, self._secrets)
        self._write("manifest.json", to_json(self._manifest(), indent=2))
        return len(files) + 1

    @contextmanager
    def _unless_it_fails(self, part: str) -> Iterator[None]:
        """A cluster that is half broken is the one whose logs are wanted most."""
        try:
            yield
        except ProvisionError as error:
            self.missing.append(f"{part}: {error}")
            self._tenancy.progress.warn(f"going on without {part}: {error}")

    def _visit(self, node: Node) -> None:
        ssh, services = self._tenancy.provider.ssh, self._tenancy.state.spec.services.packaged
        with self._unless_it_fails(f"{node.name}'s logs"):
            answer = run_script(ssh, node, _HARDWARE).splitlines()
            cpu, cores, memory_kb, architecture, kernel, system, java, *disks = answer
            self._hardware[node] = {
                "cpu": cpu,
                "cores": int(cores),
                "memory_mb": int(memory_kb) // 1024,
                "disks": dict(disk.split() for disk in disks),
                "architecture": architecture,
                "kernel": kernel,
                "system": system,
                "java": java or None,
            }
            patterns = [f"{each.name}/{pattern}" for each in services for pattern in each.log_files]
            command = ["sh", "-c", _LOGS, "sh", node.base_dir, *patterns]
            drain = unpacking(self._folder / "logs" / node.name, lambda count: None)
            require_all(ssh, [Errand(node, command, stdout=drain)])

    def _settings(self, service: Packaged) -> list[Setting]:
        bench = self._tenancy.bench(service.name)
        with self._tenancy.progress.phase(f"Reading {service.product.title}'s settings"):
            found = in_force(bench, service, [n for n in bench.members if n in self._hardware])
        for each in found:
            if each.origin == "user":
                self._secrets.update(redaction.secrets_in(each.value, each.key))
        rows = [asdict(s) | {"value": redaction.redacted(s.value, s.key)} for s in found]
        self._write(f"settings/{service.name}.json", to_json(rows, indent=2))
        return found

    def _histories(self, service: Packaged, settings: list[Setting]) -> None:
        master = self._tenancy.bench(service.name).master
        values = {each.key: each.value for each in settings if master.name in each.nodes}
        has_hdfs = bool(self._tenancy.state.spec.services.hadoop)
        for name, key in service.histories.items():
            if key not in values:
                raise ProvisionError(f"{key} is not known")
            url = urlsplit(values[key])
            where = "hdfs" if has_hdfs and url.scheme != "file" else master.name
            target = self._folder / "history" / name
            get(self._tenancy, f"{where}:{url.path}", str(target), force=False, user=None)

    def _applications(self, service: Packaged) -> None:
        bench = self._tenancy.bench(service.name)
        for application in service.applications_to_collect(bench):
            with self._tenancy.progress.phase(f"Collecting the logs of {application}"):
                logs = service.application_logs(bench, application)
            for log in () if isinstance(logs, str) else logs:
                name = re.sub(r"[^\w.-]", "-", f"{log.node}-{log.source}")
                self._write(f"applications/{application}/{name}", log.text.encode())

    def _manifest(self) -> dict[str, Any]:
        state = self._tenancy.state
        return {
            "format": FORMAT,
            "name": state.spec.name,
            "collected": datetime.now(UTC),
            "job": state.reservation and state.reservation.job,
            "versions": {
                "provision": version("provision-cluster"),
                **{name: archive.version for name, archive in state.archives.items()},
            },
            "archives": {name: f"sha256:{each.sha256}" for name, each in state.archives.items()},
            "nodes": [
                {
                    "name": node.name,
                    "address": node.address,
                    "roles": [node.role],
                    "daemons": [f"{d.product}.{d.name}" for d in state.layout.daemons(node.name)],
                    **{key: getattr(node.host, key) for key in ("site", "cluster", "switch")},
                    "hardware": self._hardware.get(node),
                }
                for node in state.nodes
            ],
            "file": redaction.redacted(self._spec),
            "missing": self.missing,
        }

    def _write(self, name: str, content: bytes) -> None:
        path = self._folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
