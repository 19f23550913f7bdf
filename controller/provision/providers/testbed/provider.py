"""The `oar` provider: one job that holds the cluster's hosts and its VLAN."""

import re
import time
from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cached_property
from typing import Annotated, Literal

from pydantic import AfterValidator, ValidationInfo, field_validator

from provision.errors import InputError, ProvisionError, ShortfallError
from provision.nodes import Host, Route
from provision.placement import assign
from provision.providers.base import (
    Lease,
    Order,
    Provider,
    ProviderSpec,
    RemoteFolder,
    Reservation,
    require_memory,
)
from provision.providers.testbed.imaging import Imaging
from provision.providers.testbed.oar import Job, Oar
from provision.providers.testbed.request import (
    VLAN_TYPES,
    gateway_of,
    name_in_vlan,
    resource_request,
)
from provision.remote.shell import Shell
from provision.remote.ssh import Ssh, parse_destination
from provision.remote.visit import Visit
from provision.schema.times import Duration, Start
from provision.schema.values import File, existing_file, is_url, one_of

RELEASE_SECONDS = 300
_ENVIRONMENT_NAME = re.compile(
    r"\w[\w.+-]*(?<!\.yaml)(?<!\.json)(?<!\.yml|\.env|\.dsc)(@\w[\w.-]*)?"
)


def _destination(text: str) -> str:
    parse_destination(text)
    return text


def _image(text: str, info: ValidationInfo) -> str:
    if is_url(text) or _ENVIRONMENT_NAME.fullmatch(text):
        return text
    return str(existing_file(text, info))


class OarSpec(ProviderSpec):
    type: Literal["oar"]
    frontend: Annotated[str, AfterValidator(_destination)] | None = None
    walltime: Duration = 3600
    start: Start = "now"
    image: Annotated[str, AfterValidator(_image)] | None = None
    vlan: Annotated[str, one_of(*VLAN_TYPES)] | None = None
    key: File | None = None
    base_dir: RemoteFolder | None = None

    @field_validator("vlan")
    @classmethod
    def _needs_image(cls, vlan: str | None, info: ValidationInfo) -> str | None:
        if vlan and info.data.get("image", "invalid") is None:
            raise ValueError("nodes enter a VLAN as they are imaged, so this needs an `image`")
        return vlan

    @property
    def place(self) -> Mapping[str, object]:
        job_type = "deploy" if self.image else "plain"
        return {**super().place, "frontend": self.frontend, "vlan": self.vlan, "image": job_type}

    def open(self, order: Order) -> Provider:
        return Testbed(self, order)


class Testbed(Provider):
    def __init__(self, spec: OarSpec, order: Order) -> None:
        super().__init__(order)
        self._spec = spec
        self._frontend = parse_destination(spec.frontend) if spec.frontend else None
        self.ssh = Ssh(
            order.folder, spec.key, self._frontend.host if self._frontend else "localhost"
        )
        self._oar = Oar(Shell(self.ssh, self._frontend))
        self._job_name = f"provision-{order.name}"
        self._vlan: int | None = None
        self._is_new_job = False
        self._fitted_request: str | None = None

    def offer(self) -> None:
        return None

    def default_base_dir(self, visit: Visit) -> str:
        # The root partition is small and the home may be on NFS; /tmp has the rest of the disk.
        return f"/tmp/provision-{visit.login}"

    @property
    def folder_name(self) -> str:
        # An earlier job, perhaps someone else's, may have left its files on these nodes.
        held = self.order.ledger.reservation
        return f"{self.order.name}.{held.job if held else None}.cluster"

    def request(self) -> str:
        counts = [(d.cluster, d.count) for each in self.order.resources.values() for d in each]
        return resource_request(counts, self._spec.vlan, self._spec.walltime)

    def preflight(self, *, force_deploy: bool) -> None:
        if self._spec.image:
            self.ssh.public_key()
        elif force_deploy:
            raise InputError("--force-deploy needs a `provider.image`")
        _ = self._login
        held = self.order.ledger.reservation
        if not self._live_job():
            self._fit_request()
        elif held and held.imaged and held.image != self._spec.image and not force_deploy:
            raise InputError(
                f"the nodes hold the image {held.image}, not {self._spec.image}",
                hint="`provision up --force-deploy` images them again, which wipes their data.",
            )

    def _fit_request(self) -> None:
        """Compare the request with what the site has. At best effort, ask for no more than that."""
        hosts = self._oar.usable_hosts(deploy=bool(self._spec.image))
        possible = assign(self.order.resources, hosts, strict=self.order.strict)
        if possible.shortfalls:
            self.order.progress.table(possible.HEADER, possible.rows)
            clusters = ", ".join(sorted({host.cluster for host in hosts if host.cluster}))
            raise ShortfallError(
                f"the site is too small for this request: {'; '.join(possible.shortfalls)}",
                hint=f"It has {len(hosts)} usable nodes, in the clusters {clusters}.",
            )
        for share in possible.shares:
            sizes = [host.memory_mb for host in hosts if share.accepts(host) and host.memory_mb]
            if sizes:
                hint = "Take another cluster, or spread the services over more roles."
                needed_mb = self.order.memory_mb[share.role]
                require_memory(share.role, needed_mb, max(sizes), "the largest", hint)
        counts = [(share.demand.cluster, share.granted) for share in possible.shares]
        self._fitted_request = resource_request(counts, self._spec.vlan, self._spec.walltime)

    def reserve(self) -> list[Host]:
        with self.order.progress.phase("Reserving nodes"):
            if job := self._live_job():
                held = self.order.ledger.reservation
                if not held or held.job != job.id:
                    ours = held is not None and held.job is None
                    self._book(job.id, adopted=job.is_running and not ours)
                elif held.request != self.request():
                    self.order.progress.warn(
                        f"job {job.id} stays as it was reserved ({held.request}); "
                        "other nodes or another walltime need `provision down` first"
                    )
            else:
                self._submit()
            hosts, self._vlan = self._oar.granted(self._wait_until_running())
        if self._spec.vlan and self._vlan is None:
            raise InputError("the cluster's job has no VLAN", hint="Run `provision down` first.")
        return [self._routed(host) for host in hosts]

    def _submit(self) -> None:
        booked = self._spec.start not in ("now", "earliest")
        self._book(None)
        try:
            job = self._oar.submit(
                self._job_name,
                self._fitted_request or self.request(),
                deploy=bool(self._spec.image),
                start=datetime.fromisoformat(self._spec.start) if booked else None,
            )
        except ProvisionError:
            # A failed oarsub may have queued a job all the same.
            if queued := self._live_job():
                self._book(queued.id)
            else:
                self.order.ledger.book(None)
            raise
        self._book(job)
        self._is_new_job = True
        self.reserved_just_now = not booked

    def _book(self, job: int | None, *, adopted: bool = False) -> None:
        reservation = Reservation(job, self._spec.image, request=self.request(), adopted=adopted)
        self.order.ledger.book(reservation)

    def _wait_until_running(self) -> Job:
        began = time.monotonic()
        while (job := self._live_job()) and not job.is_running:
            start = f"{job.starts.astimezone():%a %d %b %H:%M}" if job.starts else "not known yet"
            self.order.progress.update(f"job {job.id} is waiting; predicted start: {start}")
            # A long wait asks the shared frontend less and less often.
            time.sleep(min(30, 1 + (time.monotonic() - began) / 20))
        held = self.order.ledger.reservation
        if not job:
            ended = self._oar.job(held.job) if held and held.job else None
            self.order.ledger.book(None)
            details = f" {ended.id} ({ended.state}: {ended.message})" if ended else ""
            raise ProvisionError(f"the job{details} ended before it started")
        if not held or held.job != job.id:
            self._book(job.id)
        return job

    def _routed(self, host: Host) -> Host:
        alias = name_in_vlan(host.name, self._vlan) if self._vlan else None
        via = self._frontend
        if self._vlan and self._spec.vlan == "local":
            via = Route(gateway_of(host.name, self._vlan), self._login, via=via, transient=True)
        user = "root" if self._spec.image else self._login
        route = Route(alias or host.name, user, via=via, transient=True)
        # The node itself knows its memory best.
        return replace(host, route=route, alias=alias, address=alias, memory_mb=None)

    def prepare(
        self, hosts: list[Host], *, force_deploy: bool
    ) -> tuple[list[Host], dict[str, str]]:
        held, image = self.order.ledger.reservation, self._spec.image
        if not image or not held:
            return hosts, {}
        imaging = Imaging(self.order, self._oar.shell, held, image, self._vlan)
        failures = imaging.all(hosts) if force_deploy or self._is_new_job else imaging.rest(hosts)
        return [host for host in hosts if host.name not in failures], failures

    def lease(self) -> Lease | None:
        job = self._live_job()
        if not job:
            return None
        held = self.order.ledger.reservation
        ends = job.starts + timedelta(seconds=job.walltime) if job.starts else None
        # Under another id, as after a resubmission, the nodes that we recorded are not its nodes.
        running = job.is_running and held is not None and held.job == job.id
        return Lease(job.id, running, job.starts, ends)

    def release(self) -> None:
        deadline = time.monotonic() + RELEASE_SECONDS
        deleted = set()
        while jobs := self._oar.unfinished_jobs(self._job_name):
            for job in jobs:
                if job.id not in deleted and not job.is_ending:
                    self._oar.delete(job)
                    deleted.add(job.id)
            if time.monotonic() > deadline:
                raise ProvisionError(
                    f"OAR has not ended job {jobs[0].id} after {RELEASE_SECONDS} s",
                    hint="Run `provision down` again.",
                )
            time.sleep(1)

    def _live_job(self) -> Job | None:
        held = self.order.ledger.reservation
        jobs = [job for job in self._oar.unfinished_jobs(self._job_name) if not job.is_ending]
        recorded = [job for job in jobs if held and job.id == held.job]
        return next(iter(recorded or jobs), None)

    @cached_property
    def _login(self) -> str:
        return self._oar.login()
