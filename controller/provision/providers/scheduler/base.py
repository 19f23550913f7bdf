"""`Scheduler`, the questions about jobs that OAR and Slurm both answer."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any, ClassVar, Generic, Protocol, TypeVar

from provision.errors import ProvisionError
from provision.nodes import Host
from provision.providers.scheduler.outages import NoAnswerError, Retries


class Job(Protocol):
    """A job as its scheduler lists it."""

    @property
    def id(self) -> int: ...

    @property
    def name(self) -> str | None: ...

    @property
    def owner(self) -> str: ...

    @property
    def state(self) -> str: ...

    @property
    def message(self) -> str:
        """The scheduler's reason for the state."""

    @property
    def starts(self) -> datetime | None: ...

    @property
    def ends(self) -> datetime | None: ...

    @property
    def is_running(self) -> bool: ...

    @property
    def is_ending(self) -> bool:
        """Whether the job has ended, or can do nothing but end."""

    @property
    def has_ended(self) -> bool: ...


class NamedSubmission(Protocol):
    @property
    def name(self) -> str: ...


J = TypeVar("J", bound=Job)
S = TypeVar("S", bound=NamedSubmission)


class NotTakenError(NoAnswerError):
    """A proxy turned a submission away, so it may be sent again."""


class Scheduler(ABC, Generic[J, S]):
    """One site's scheduler. Every empty answer has been confirmed by the scheduler."""

    title: ClassVar[str]
    # The command with which users list their jobs.
    listing_command: ClassVar[str]
    # Whether the scheduler forgets a job soon after its end, and never before.
    forgets_ended_jobs: ClassVar[bool] = False
    # How long a submission whose caller has gone may take to show among the jobs.
    lag = timedelta()

    def __init__(self, retries: Retries) -> None:
        self.retries = retries
        # The jobs that the site has confirmed to have ended, which need no further query.
        self.ended: set[int] = set()

    @property
    @abstractmethod
    def login(self) -> str: ...

    @property
    def cluster_name(self) -> str | None:
        """The name to record, if another scheduler could be taken for this one."""
        return None

    @abstractmethod
    def now(self) -> datetime:
        """Return the time by the site's clock, the only time to compare with its jobs' times."""

    @abstractmethod
    def own_jobs(self) -> list[J]:
        """Return the user's unfinished jobs."""

    @abstractmethod
    def unfinished_jobs(self, name: str) -> list[J]:
        """Return the user's unfinished jobs of a name, which OAR keeps when it resubmits a job.

        A job that ends during the call stays in the list, as its successor may not be there yet.
        """

    @abstractmethod
    def job(self, job_id: int) -> J | None:
        """Return a job, or None if the scheduler does not know it. See `forgets_ended_jobs`."""

    @abstractmethod
    def submit(self, submission: S) -> int: ...

    @abstractmethod
    def hosts_of(self, job: J) -> list[Host]:
        """Return a running job's hosts."""

    @abstractmethod
    def delete(self, job: J) -> None: ...

    def describe_job(self, job_id: int) -> str:
        """Return a job's state in words. Raise if the job has ended or is another user's."""
        job = self.job(job_id)
        if not job:
            why = "has ended, or never existed" if self.forgets_ended_jobs else "does not exist"
            raise ProvisionError(f"job {job_id} {why}")
        if job.is_ending:
            raise ProvisionError(f"job {job_id} has ended")
        if job.owner != self.login:
            raise ProvisionError(f"job {job_id} is {job.owner}'s")
        return f"job {job_id} is {job.state.lower()}"


# None is a lone site that has no name.
SiteName = str | None
Schedulers = Mapping[SiteName, Scheduler[Any, Any]]
# Each site numbers its own jobs.
JobKey = tuple[SiteName, int | None]
