"""A cluster's first job on each of its sites, kept in step with the stored reservation."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Generic

from provision.errors import InputError, ProvisionError
from provision.providers.base import ExtraJob, ProviderContext, Reservation, SchedulerJob
from provision.providers.scheduler import job_lookup
from provision.providers.scheduler.base import J, Job, JobKey, S, Scheduler, SiteName
from provision.providers.scheduler.extra_jobs import ExtraJobs
from provision.providers.scheduler.outages import poll
from provision.remote.errors import UnreachableError


def first_end(jobs: Iterable[Job]) -> datetime | None:
    return min((job.ends for job in jobs if job.ends), default=None)


class Jobs(Generic[J, S]):
    """Submits, finds and ends a cluster's jobs."""

    def __init__(
        self,
        context: ProviderContext,
        sites: Mapping[SiteName, Scheduler[J, S]],
        blank: Reservation,
        adopt: int | None,
    ) -> None:
        """`blank` is the record before it has a job, and `adopt` a job that the user made."""
        self._record = context.record
        self._progress = context.progress
        self._name = job_lookup.first_name(context.name)
        self._sites = sites
        self._blank = blank
        self._adopt = adopt
        self._seen: dict[SiteName, J] = {}
        # No extra job is submitted beside a job that the user made.
        self.extra: ExtraJobs[J, S] = ExtraJobs(context, {} if adopt else sites)

    def live(self) -> dict[SiteName, J]:
        """Return, for each site that has a live job, the recorded job or else the oldest."""
        return self._live_among(self._listed())

    def _listed(self) -> dict[SiteName, list[J]]:
        return {site: self._unfinished(site) for site in self._sites}

    def _live_among(self, listed: Mapping[SiteName, Sequence[J]]) -> dict[SiteName, J]:
        found = {}
        for site, every in listed.items():
            if jobs := [job for job in every if not job.is_ending]:
                found[site] = min(jobs, key=lambda job: (job.id != self._recorded(site), job.id))
        self._seen = found
        return found

    def adopt_live(self) -> bool:
        """Record the live jobs if every site has one, and return whether every site has."""
        for site in self._sites:
            self._await_late(site)
        listed, reservation = self._listed(), self._record.reservation
        jobs = self._live_among(listed)
        if len(jobs) < len(self._sites):
            if self._adopt:
                raise InputError(
                    f"you have no live job {self._adopt}", hint="Check `provider.job`."
                )
            if any(job.is_running for job in jobs.values()):
                without_job = next(site for site in self._sites if site not in jobs)
                raise ProvisionError(
                    f"the cluster has no job on {without_job}, but still has one on another site",
                    hint="Run `provision down` first.",
                )
            # End what an interrupted booking or `down` left, or what outlived the first job.
            if any(listed.values()) or self.extra.live():
                self.release()
            return False
        for site, job in jobs.items():
            for other in (each for each in listed[site] if each != job and not each.is_ending):
                self._progress.warn(
                    f"job {other.id} is this cluster's too, and idle; `provision down` ends both"
                )
        if not self._are_recorded(jobs):
            is_ours = self._adopt or (reservation is not None and reservation.job is None)
            is_running = any(job.is_running for job in jobs.values())
            self._save({s: job.id for s, job in jobs.items()}, adopted=is_running and not is_ours)
        return True

    def submit(self, submissions: Mapping[SiteName, S]) -> None:
        """Submit a job on every site, or on none."""
        ids: dict[SiteName, int] = {}

        def save_attempt(sent: datetime) -> None:
            self._save({}, sent=sent)

        try:
            for site, submission in submissions.items():
                ids[site] = job_lookup.submit(
                    self._sites[site], submission, (), self._progress, save_attempt
                )
        except ProvisionError as error:
            # Raise the first failure. If clearing up fails too, the record stays.
            with suppress(ProvisionError):
                self._end(ids)
                # Without an answer, a job may yet appear.
                if not isinstance(error, UnreachableError):
                    self._record.save_reservation(None)
            raise
        self._save(ids)
        self._yield_to_older(ids)

    def _yield_to_older(self, ids: Mapping[SiteName, int]) -> None:
        """End the new jobs if the user has submitted the cluster first from another machine."""
        listed = self._listed()
        older = [j.id for s in ids for j in listed[s] if j.id < ids[s] and not j.is_ending]
        if older:
            self._end(ids)
            self._record.save_reservation(None)
            raise ProvisionError(
                f"another `up` has just submitted job {older[0]} for this cluster, "
                "so this command's job was deleted",
                hint="Once that one has finished, `provision up` adopts its job.",
            )

    def _end(self, ids: Mapping[SiteName, int]) -> None:
        for site, job_id in ids.items():
            job_lookup.end(self._sites[site], list, {job_id: self._name})

    def _await_late(self, site: SiteName) -> None:
        reservation = self._record.reservation
        if reservation and reservation.sent:
            job_lookup.await_late(
                self._sites[site], self._name, (), reservation.sent, self._progress
            )

    def wait_until_running(self, remark: Callable[[J], str] = lambda job: "") -> dict[SiteName, J]:
        """`remark` says why a job waits, or raises if the job should not be waited for."""
        for _ in poll():
            listed = self._listed()
            jobs = self._live_among(listed)
            waiting = next((job for job in jobs.values() if not job.is_running), None)
            for site in self._sites:
                if not listed[site]:
                    raise self._give_up(site)
            # OAR may resubmit a job that is ending.
            if len(jobs) < len(self._sites):
                continue
            if not waiting:
                break
            start = waiting.starts and f"{waiting.starts.astimezone():%a %d %b %H:%M}"
            self._progress.update(
                f"job {waiting.id} is waiting{remark(waiting)}; "
                f"predicted start: {start or 'not known yet'}"
            )
        if not self._are_recorded(jobs):
            self._save({site: job.id for site, job in jobs.items()})
        return jobs

    def current_job(self) -> tuple[SchedulerJob | None, list[ExtraJob]]:
        """Return the cluster's job as the scheduler sees it, and the extra jobs that have ended."""
        jobs, reservation = self.live(), self._record.reservation
        without_job = [site for name, site in self._sites.items() if name not in jobs]
        if (
            reservation
            and (sent := reservation.sent)
            and any(job_lookup.seconds_to_appear(s, sent) > 0 for s in without_job)
        ):
            raise ProvisionError(
                "a submission got no answer, and may yet make a job",
                hint="Try again in a minute. `provision up` and `provision down` wait for it.",
            )
        added = self.extra.live() if self.extra.recorded else {}
        return self._summary(jobs, added), self.extra.ended(added)

    def last_seen_job(self) -> SchedulerJob | None:
        is_current = len(self._seen) == len(self._sites) and self._are_recorded(self._seen)
        return self._summary(self._seen, {}) if is_current else None

    def _summary(
        self, jobs: Mapping[SiteName, J], added: Mapping[JobKey, J]
    ) -> SchedulerJob | None:
        if not (every := [*jobs.values(), *added.values()]):
            return None
        on_all_sites = len(jobs) == len(self._sites)
        # A job with another id, as after a resubmission, does not hold the recorded nodes.
        running = self._are_recorded(jobs) and all(job.is_running for job in jobs.values())
        starts = max((job.starts for job in jobs.values() if job.starts), default=None)
        started = [
            *jobs.items(),
            *((site, job) for (site, _), job in added.items() if job.is_running),
        ]
        summary = SchedulerJob(
            every[0].id,
            on_all_sites and running,
            starts,
            first_end(j for _, j in started),
            on_all_sites,
        )
        left = [
            job.ends - self._sites[s].now() for s, job in started if job.ends and summary.running
        ]
        return replace(summary, seconds_left=max(0, min(left).total_seconds())) if left else summary

    def running(self) -> dict[JobKey, J]:
        """Return the first and the extra jobs that run."""
        jobs = {(site, job.id): job for site, job in self.live().items()}
        return {k: job for k, job in (*jobs.items(), *self.extra.live().items()) if job.is_running}

    def release(self) -> None:
        """End the jobs on every site, even if one site is out of reach."""
        failures = []
        for site in self._sites:
            try:
                self._await_late(site)
                self.extra.await_late(site)
                job_lookup.end(self._sites[site], partial(self._all_on, site), self._names_on(site))
            except ProvisionError as error:
                failures.append(error)
        if failures:
            raise failures[0]

    def _all_on(self, site: SiteName) -> list[J]:
        if self._adopt:
            return self._unfinished(site)
        # Extra jobs go first, as their nodes are in the first job's VLAN.
        names = (self.extra.name, self._name)
        return [job for name in names for job in self._sites[site].unfinished_jobs(name)]

    def _names_on(self, site: SiteName) -> dict[int, str | None]:
        """Return the name of each recorded job."""
        first = self._recorded(site)
        own = {first: None if self._adopt else self._name} if first else {}
        return self.extra.names_on(site, self.extra.recorded) | own

    def _unfinished(self, name: SiteName) -> list[J]:
        site = self._sites[name]
        if not self._adopt:
            return job_lookup.unfinished(site, self._name, [self._recorded(name)])
        if self._adopt == self._recorded(name):
            return list(filter(None, [job_lookup.unless_ended(site, self._adopt, None)]))
        jobs = [job] if (job := site.job(self._adopt)) else site.own_jobs()
        return [j for j in jobs if (j.id, j.owner) == (self._adopt, site.login) and not j.has_ended]

    def _recorded(self, site: SiteName) -> int | None:
        reservation = self._record.reservation
        if not reservation:
            return None
        return reservation.sites.get(site) if site else reservation.job

    def _are_recorded(self, jobs: Mapping[SiteName, J]) -> bool:
        return all(job.id == self._recorded(site) for site, job in jobs.items())

    def _save(
        self, ids: Mapping[SiteName, int], *, adopted: bool = False, sent: datetime | None = None
    ) -> None:
        sites = {site: ids.get(site) for site in self._sites if site}
        first = next(iter(ids.values()), None)
        blank = replace(self._blank, scheduler=next(iter(self._sites.values())).cluster_name)
        self._record.save_reservation(
            replace(blank, job=first, sites=sites, adopted=adopted, sent=sent)
        )

    def _give_up(self, site: SiteName) -> ProvisionError:
        details, job_id = "", self._recorded(site)
        with suppress(ProvisionError):
            if ended := job_id and self._sites[site].job(job_id):
                details = f" {ended.id} ({ended.state}: {ended.message})"
        self.release()
        self._record.save_reservation(None)
        return ProvisionError(
            f"the job{details} ended before it started",
            hint="Once the cause is gone, `provision up` reserves again.",
        )
