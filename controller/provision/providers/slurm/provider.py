"""`SlurmProvider`, the provider behind `slurm`."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from posixpath import dirname

from provision.common.findings import Finding
from provision.errors import InputError, ProvisionError, ShortfallError
from provision.nodes import Host, Node, Route
from provision.providers.base import BookedJob, PredictedHosts, ProviderContext, Reservation
from provision.providers.scheduler import job_lookup
from provision.providers.scheduler.base import SiteName
from provision.providers.scheduler.job_guard import GuardedSsh
from provision.providers.scheduler.jobs import Jobs
from provision.providers.scheduler.provider import ScheduledProvider, not_running
from provision.providers.scheduler.reports import Extension, HardwareCluster, Slot
from provision.providers.site_cache import SiteCache
from provision.providers.slurm import diagnosis, folders
from provision.providers.slurm.booking import Booker, as_command
from provision.providers.slurm.commands import BatchJob, Slurm
from provision.providers.slurm.parsing import SlurmJob
from provision.providers.slurm.preparation import Preparation, SlurmHosts
from provision.providers.slurm.spec import VARIABLE, SlurmSpec
from provision.providers.slurm.steps import job_folder
from provision.remote.errors import UnreachableError
from provision.remote.facts import HostFacts, gather_facts
from provision.remote.shell import Shell
from provision.remote.ssh import parse_destination

# The reasons for waiting that only a change to the job or to the site's rules ends.
_HOPELESS = re.compile(
    r"PartitionTimeLimit|PartitionConfig|BadConstraints|DependencyNeverSatisfied"
    r"|(Account|QOS)NotAllowed|Invalid(Account|QOS)|QOSMin\w+|\w+Max\w+Per(Job|Node)(Limit)?"
)
_REMOVE = """
rm -rf "$1"
shift
for folder; do
    rm -rf "$folder/installs" "$folder/installs.ended"
    rmdir "$folder" 2> /dev/null
done
true
"""
# The word that stands for a folder in `plan --settings`, until the nodes tell it.
_UNKNOWN = "unknown-{}"


class SlurmProvider(ScheduledProvider[SlurmJob, BatchJob]):
    """Reserves hosts with one batch job, and with extra jobs to grow."""

    survives_reboots = False
    near_end_hint = "Slurm cannot extend it, so `provision get` what you need"

    def __init__(self, spec: SlurmSpec, context: ProviderContext) -> None:
        super().__init__(context)
        self._spec = spec
        # A job's nodes have Slurm's commands, and may have no way to the frontend.
        is_remote = spec.frontend and not spec.is_inside_job
        self._frontend = parse_destination(spec.frontend) if spec.frontend and is_remote else None
        first_hop = self._frontend.host if self._frontend else "localhost"
        self.ssh = GuardedSsh(context.folder, spec.key, first_hop, check=self._check)
        self._slurm = Slurm(Shell(self.ssh, self._frontend), self._record)
        self._slurm.retries.progress = self._progress
        self._booker = Booker(spec, context, self._slurm)
        self._preparation: Preparation | None = None

    @property
    def sites(self) -> Mapping[SiteName, Slurm]:
        return {None: self._slurm}

    @cached_property
    def jobs(self) -> Jobs[SlurmJob, BatchJob]:
        blank = Reservation(None, request=self.request())
        return Jobs(self.context, self.sites, blank, self._spec.job)

    def request(self) -> str:
        return f"job {self._spec.job}" if self._spec.job else self._booker.as_written

    def validate_request(self) -> str | None:
        if self._spec.job or not self._can_check_request():
            return self.request()
        self._require_no_other_job()
        if running := self._running_jobs():
            more = self._booker.extra_job(self._hosts_of(running), running[0].ends)
            return as_command(more) if more else None
        job, estimate = self._booker.first_job
        if estimate.starts:
            self._progress.note(f"Predicted start: {estimate.starts.astimezone():%a %d %b %H:%M}.")
        return as_command(job)

    def describe(self) -> PredictedHosts:
        self.log_in()
        spec, running = self._spec, self._running_jobs()
        if spec.job and not running:
            raise not_running(spec.job)
        known = {node.name: node.host for node in self._record.nodes} if running else {}
        shift = next((host.port_shift for host in known.values()), 0)
        hosts = [
            replace(host, route=Route(host.name, transient=True), port_shift=shift)
            for host in self._booker.predict(self._hosts_of(running))
        ]
        names = ("scratch", *folders.variables_in(spec))
        placeholders = {_UNKNOWN.format(name): f"<{name}>" for name in names}
        if not (running and self._record.reservation):
            placeholders[self.folder_name] = f"{self.context.name}.<job>.cluster"
        hint = "The site does not tell it. Ask for a part of each node, with `cores` and `memory`."
        return PredictedHosts(hosts, self._slurm.login, hint, placeholders=placeholders)

    def diagnose(self) -> list[Finding]:
        return list(diagnosis.diagnose(self._spec, self._slurm, self._booker))

    def hardware(self) -> list[HardwareCluster]:
        self.log_in()
        return list(diagnosis.summarise(self._slurm.machines))

    def slots(self, *, days: int, off_hours: bool) -> list[Slot]:
        if off_hours:
            raise InputError(
                "--off-hours is for the providers oar and g5k", hint="Give `provider.start` a date."
            )
        self.log_in()
        starts = self._booker.first_job[1].starts
        return [Slot(starts, starts)] if starts else []

    def extend(self, seconds: int) -> Extension:
        reservation = self._record.reservation
        job = self._spec.job or (reservation and reservation.job) or "JOB"
        raise ShortfallError(
            "Slurm lets no user extend a job",
            hint="Save your data with `provision get`, and then run `down` and `up` with a longer "
            "`walltime`. A sweep with `renew: true` goes on in a new job by itself. The site's "
            f"administrators can run `scontrol update JobId={job} TimeLimit=+{-(-seconds // 60)}`.",
        )

    def preflight(self, *, force_deploy: bool) -> None:
        if force_deploy:
            raise InputError("Slurm's nodes cannot be imaged", hint="Leave out --force-deploy.")
        self.wait_out_outages()
        self.log_in()
        self._require_no_other_job()
        if not (self._spec.job or self.jobs.live()):
            _ = self._booker.first_job

    def site_cache(self) -> SiteCache | None:
        if self._spec.site_cache and self._frontend:
            return SiteCache(self.ssh, self._frontend, self._frontend)
        return None

    def book(self) -> BookedJob:
        old, installs = self._record.reservation, self._shared_folders()
        nodes = self._record.nodes
        if self._spec.is_inside_job:
            self._progress.note(f"Using job {self._spec.job}, in which this command runs.")
        with self._progress.phase("Booking"):
            is_live = self.jobs.adopt_live()
            now = self._record.reservation
            if old and old.job and not (is_live and now and now.job == old.job):
                if not self._spec.job:
                    self._progress.warn(f"the cluster's job has ended. {self._ending(old.job)}")
                self._remove(installs)
                self._warn_of_data(nodes)
            if not is_live:
                self.jobs.submit({None: self._booker.first_job[0]})
                return BookedJob(is_new=True, may_undo=self._spec.start in ("now", "earliest"))
        if now and _without_count(now.request) != _without_count(self.request()):
            self._progress.warn(
                f"job {now.job} stays as it was asked for, with its walltime and its other keys; "
                "after `provision down`, `up` asks for a new job"
            )
        return BookedJob()

    def reserve(self, booked: BookedJob) -> SlurmHosts:
        with self._progress.phase("Reserving nodes"):
            jobs = [self._wait_for_start()]
            live = {} if booked.is_new else self.jobs.extra.adopt_live()
            jobs += [job for job in live.values() if job.is_running]
        lost = [node for node in (*self._record.nodes, *self._record.former) if self._is_lost(node)]

        def grow() -> list[Host]:
            jobs.extend([] if booked.is_new else self._grow(jobs))
            return self._hosts_of(jobs)

        hosts = self._replace_ended(live, grow)
        if lost:
            names = [node.name for node in lost]
            self._progress.warn(f"Slurm has taken {', '.join(names)} out of the cluster's job")
            self._record.save_reservation(self._record.reservation, without=names)
        self._preparation = Preparation(
            self._spec, self.context, self._slurm, jobs, self.folder_name
        )
        return SlurmHosts(hosts, self._preparation)

    def facts_of(self, host: Host) -> HostFacts:
        if not (self._spec.modules and host.route):
            return super().facts_of(host)
        # This Python has the modules' environment, and so do the roles' steps.
        python = f"{job_folder(self.context.name, host.route.job)}/python3"
        return gather_facts(Shell(self.ssh, host.route), python)

    def default_base_dir(self, facts: HostFacts) -> str:
        return "/" + _UNKNOWN.format("scratch")

    def with_folders(self, node: Node) -> Node:
        if self._preparation:
            return self._preparation.with_folders(node)
        if self._record.nodes:
            installs = self._record.nodes[0].install_dir
        else:
            installs = (
                f"{self._spec.install_dir or f'~/{folders.IN_HOME}'}/{self.folder_name}/installs"
            )
        return replace(node, root=_unexpanded(node.root), installs=_unexpanded(installs))

    def granted_memory_mb(self, host: Host, facts: HostFacts) -> int | None:
        return host.memory_mb and min(host.memory_mb, facts.memory_mb)

    def data_dirs(self, node: Node) -> tuple[str, ...]:
        if self._preparation:
            self._preparation.create_folders(node)
        return ()

    def why_ended(self) -> str:
        reservation = self._record.reservation
        return self._ending(reservation.job) if reservation and reservation.job else ""

    def clean_up(self) -> None:
        self._remove(self._shared_folders(), logs=self._booker.log_folder)
        self._warn_of_data(self._record.nodes)

    def _check(self, route: Route) -> None:
        self._guard.check(route)
        for node in (*self._record.nodes, *self._record.former):
            if node.host.route == route and self._is_lost(node):
                raise UnreachableError(
                    f"Slurm has taken {node.name} out of job {route.job}, so it is no longer ours; "
                    "`provision up` replaces it"
                )

    def _is_lost(self, node: Node) -> bool:
        """Return whether the node's job runs on without it, as after the node's failure."""
        job = self._slurm.seen.get(node.host.route.job or 0) if node.host.route else None
        return bool(job and job.is_running and node.name not in job.node_names)

    def _require_no_other_job(self) -> None:
        """Refuse to change between a job of ours and one of the user's, while the old job lives."""
        old, wanted = self._record.reservation, self._spec.job
        if not old or (old.job and old.job == wanted):
            return
        if wanted:
            self._require_no_job_of_ours(old)
        if not old.job:
            return
        job = self._slurm.job(old.job)
        if job and not wanted and job.name == job_lookup.first_name(self.context.name):
            return
        if job and not job.is_ending:
            raise self._exists_in(old.job)
        self._slurm.ended.add(old.job)

    def _require_no_job_of_ours(self, old: Reservation) -> None:
        """Refuse while an extra job lives, or a job whose id an interruption has not recorded."""
        first = job_lookup.first_name(self.context.name)
        if old.sent:
            job_lookup.await_late(self._slurm, first, (), old.sent, self._progress)
        for name in (first, job_lookup.extra_name(self.context.name)):
            for job in self._slurm.unfinished_jobs(name):
                if job.id != self._spec.job and not job.is_ending:
                    raise self._exists_in(job.id)

    def _exists_in(self, job: int) -> InputError:
        return InputError(
            f"the cluster {self.context.name} exists in job {job}",
            hint=f"Run `provision down --release {self.context.name}` first, "
            "or choose another name.",
        )

    def _running_jobs(self) -> list[SlurmJob]:
        first = self.jobs.live().get(None)
        return list(self.jobs.running().values()) if first and first.is_running else []

    def _hosts_of(self, jobs: Sequence[SlurmJob]) -> list[Host]:
        return [host for job in jobs for host in self._slurm.hosts_of(job)]

    def _wait_for_start(self) -> SlurmJob:
        def remark(job: SlurmJob) -> str:
            # With several partitions, the reason may hold for only one of them.
            if _HOPELESS.fullmatch(job.message) and "," not in (self._spec.partition or ""):
                raise ShortfallError(
                    f"job {job.id} would wait for ever, for the reason {job.message}",
                    hint="Change `walltime`, `partition`, `account`, `qos` or the number of nodes.",
                )
            return f" ({job.message})" if job.message else ""

        reservation = self._record.reservation
        try:
            return self.jobs.wait_until_running(remark)[None]
        except ProvisionError as error:
            # The record of a job that ended before it started is gone.
            if reservation and reservation.job and not self._record.reservation:
                error.add_note(self._ending(reservation.job))
            raise

    def _grow(self, jobs: Sequence[SlurmJob]) -> list[SlurmJob]:
        """Reserve what the file asks for beyond the jobs' nodes, and return the new job."""
        held = self._hosts_of(jobs)
        try:
            if self._spec.job or not (more := self._booker.extra_job(held, jobs[0].ends)):
                return []
            with self._progress.phase("Reserving more nodes"):
                self._progress.update(as_command(more))
                return list(self.jobs.extra.add({None: more}).values())
        except ShortfallError as error:
            if self._booker.lacks(held, essentials=True):
                raise
            self._progress.warn(f"going on with fewer nodes: {error}")
            return []

    def _ending(self, job: int) -> str:
        with suppress(ProvisionError):
            return self._slurm.ending(job, self._booker.log_folder)
        return ""

    def _shared_folders(self) -> list[str]:
        """Return the recorded job's folders of installs, as the frontend sees them."""
        if not self._record.reservation:
            return []
        recorded = {dirname(node.install_dir) for node in self._record.nodes}
        own = (each for each in recorded if each.endswith(f"/{self.folder_name}"))
        return [f"{folders.IN_HOME}/{self.folder_name}", *own]

    def _warn_of_data(self, nodes: Sequence[Node]) -> None:
        """Name the folders that a job has left in the user's `base_dir` on a shared file system."""
        if self._spec.base_dir and (roots := sorted({node.root for node in nodes})):
            with suppress(ProvisionError):
                for folder in self._slurm.run('ls -d -- "$@"', *roots).stdout.splitlines():
                    self._progress.warn(f"the job's data is still in {folder}; remove it yourself")

    def _remove(self, shared: Sequence[str], logs: str = "") -> None:
        try:
            self._slurm.run(_REMOVE, logs, *shared)
        except ProvisionError as error:
            self._progress.warn(f"the cluster's installs may be left on the site: {error}")


def _unexpanded(path: str) -> str:
    named = VARIABLE.sub(lambda found: _UNKNOWN.format(found[1] or found[2]), path)
    return f"/{named}" if path.startswith("$") else named


def _without_count(request: str | None) -> str:
    return re.sub(r"--nodes=\d+(\+<.*?>)?", "", request or "")
