"""Find the user's jobs by their name, and see them to their end."""

from collections.abc import Callable, Iterable

from provision.errors import ProvisionError
from provision.providers.testbed.site import Job, Site
from provision.providers.testbed.waiting import patiently

RELEASE_SECONDS = 300


def unfinished(site: Site, name: str, recorded: Iterable[int | None]) -> list[Job]:
    """A recorded job that the list lacks is looked up, before it is taken to have ended."""
    jobs = site.unfinished_jobs(name)
    for job_id in set(recorded) - {job.id for job in jobs}:
        unlisted = job_id and site.job(job_id)
        if unlisted and unlisted.name == name and not unlisted.is_ending:
            if unlisted.owner != site.login:
                raise ProvisionError(
                    f"the cluster's job {job_id} is {unlisted.owner}'s, but you are {site.login}",
                    hint="Use the login that made it.",
                )
            jobs.append(unlisted)
    return jobs


def end(site: Site, find: Callable[[], list[Job]]) -> None:
    """Delete jobs until none is found, as OAR resubmits some under a new id."""
    deleted = set()
    for _ in patiently(RELEASE_SECONDS):
        if not (jobs := find()):
            return
        for job in jobs:
            if job.id not in deleted and not job.is_ending:
                site.delete(job)
                deleted.add(job.id)
    raise ProvisionError(
        f"OAR has not ended job {jobs[0].id} after {RELEASE_SECONDS} s",
        hint="Run the command again.",
    )
