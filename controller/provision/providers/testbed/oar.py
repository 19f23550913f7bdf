"""OAR's commands, run on a frontend."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from provision.errors import ProvisionError, ShortfallError
from provision.nodes import Host
from provision.remote.shell import Shell

# The job lasts as long as its command. The walltime ends it, however far that is extended.
_HOLD = "sleep 31536000"


@dataclass(frozen=True)
class Job:
    id: int
    name: str | None
    state: str
    starts: datetime | None
    walltime: int
    message: str

    @property
    def is_running(self) -> bool:
        return self.state == "Running"

    @property
    def is_ending(self) -> bool:
        return self.state in ("Finishing", "toError", "Terminated", "Error")

    @classmethod
    def parse(cls, job_id: str, fields: Mapping[str, Any]) -> "Job":
        # OAR 2.5.10 spells its keys the second way.
        times = ("startTime", "start_time", "scheduledStart", "scheduled_start")
        start = next(filter(None, (int(fields.get(key) or 0) for key in times)), None)
        return cls(
            id=int(job_id),
            name=fields.get("name"),
            state=fields["state"],
            starts=datetime.fromtimestamp(start, UTC) if start else None,
            walltime=int(fields.get("walltime") or 0),
            message=fields.get("message") or "",
        )


@dataclass(frozen=True)
class Oar:
    shell: Shell

    def login(self) -> str:
        script = """command -v oarsub > /dev/null || { echo 'no oarsub on the PATH' >&2; exit 1; }
                    id -un"""
        return self.shell.output(script).strip()

    def unfinished_jobs(self, name: str) -> list[Job]:
        """The user's own, oldest first. OAR keeps the name when it resubmits a job."""
        jobs = self._jobs('oarstat --format 2 -f -J -u "$(id -un)"')
        return sorted((job for job in jobs if job.name == name), key=lambda job: job.id)

    def job(self, job_id: int) -> Job | None:
        return next(iter(self._jobs('oarstat --format 2 -f -J -j "$1"', str(job_id))), None)

    def _jobs(self, script: str, *arguments: str) -> list[Job]:
        # Where there is no job, there is no output at all.
        found = json.loads(self.shell.output(script, *arguments).strip() or "{}")
        return [Job.parse(job_id, fields) for job_id, fields in found.items()]

    def usable_hosts(self, *, deploy: bool) -> list[Host]:
        """Those that a job could ever get. An absent host may only be powered down."""
        resources = json.loads(self.shell.output("oarnodes -J")).values()
        return _hosts(
            resource
            for resource in resources
            if resource["state"] != "Dead" and (not deploy or resource.get("deploy") == "YES")
        )

    def granted(self, job: Job) -> tuple[list[Host], int | None]:
        """A running job's hosts and its VLAN, which only this listing shows."""
        lines = self.shell.output('oarstat -p -j "$1"', str(job.id)).splitlines()
        resources = [dict(re.findall(r"(\w+) = '([^']*)'", line)) for line in lines]
        vlans = (int(r["vlan"]) for r in resources if r.get("type", "").startswith("kavlan"))
        return _hosts(resources), next(vlans, None)

    def submit(self, name: str, request: str, *, deploy: bool, start: datetime | None) -> int:
        options = ["-n", name, "-l", request, "-O", "/dev/null", "-E", "/dev/null"]
        options += ["-t", "deploy"] if deploy else []
        options += ["-r", self._in_site_time(start)] if start else []
        done = self.shell.run('oarsub "$@"', *options, _HOLD)
        job_id = re.search(r"^OAR_JOB_ID=(\d+)", done.stdout, re.MULTILINE)
        if done.returncode == 0 and job_id:
            return int(job_id[1])

        answer = done.stdout + done.stderr
        if "not enough resources" in answer:
            raise ShortfallError(f"OAR does not have the resources for {request}")
        if refusal := re.search(r"--> KO *(.*)", answer):
            raise ShortfallError(
                f"OAR refused the reservation {refusal[1]}", hint="Change `provider.start`."
            )
        raise ProvisionError(f"oarsub failed on {self.shell.name}: {done.stderr.strip() or answer}")

    def delete(self, job: Job) -> None:
        done = self.shell.run('oardel "$1"', str(job.id))
        already_killed = 6
        if done.returncode not in (0, already_killed):
            raise ProvisionError(f"oardel {job.id} failed: {(done.stderr or done.stdout).strip()}")

    def _in_site_time(self, moment: datetime) -> str:
        if not moment.tzinfo:
            return f"{moment:%Y-%m-%d %H:%M:%S}"
        return self.shell.output('date -d "@$1" "+%F %T"', f"{moment.timestamp():.0f}").strip()


def _hosts(resources: Iterable[Mapping[str, Any]]) -> list[Host]:
    """OAR lists a host once for each of its cores."""
    hosts = {
        resource["network_address"]: Host(
            name=resource["network_address"],
            cluster=resource.get("cluster") or None,
            switch=resource.get("switch") or None,
            memory_mb=int(resource.get("memnode") or 0) or None,
        )
        for resource in resources
        if resource.get("type") == "default"
    }
    return list(hosts.values())
