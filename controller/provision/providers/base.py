"""`Provider`, the base class through which `up` and `down` get and give back hosts."""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Annotated, Protocol, Self

from pydantic import AfterValidator, Field

from provision.common.collection import PATH_CHARACTERS, Product
from provision.common.findings import Finding
from provision.common.schema import Model
from provision.errors import InputError
from provision.nodes import Host, Node
from provision.progress import Progress
from provision.providers.placement import Resources
from provision.providers.site_cache import SiteCache
from provision.remote import user_config
from provision.remote.facts import HostFacts, gather_facts
from provision.remote.shell import Shell
from provision.remote.ssh import Ssh, parse_destination


@dataclass(frozen=True)
class ExtraJob:
    """A job that a cluster reserved in order to grow. See `Reservation` for the fields."""

    site: str | None
    job: int | None = None
    # These two are known once the job runs.
    hosts: tuple[str, ...] = ()
    since: datetime | None = None
    adopted: bool = False
    imaging_began: bool = False
    sent: datetime | None = None

    @property
    def key(self) -> tuple[str | None, int | None]:
        return self.site, self.job


@dataclass(frozen=True)
class Reservation:
    """The record of a cluster's jobs. It is stored before submitting, so `job` may be None."""

    job: int | None
    image: str | None = None
    imaged: tuple[str, ...] = ()
    # What the file asked for when the job was made.
    request: str | None = None
    # Whether the job was found running without a record, so that its nodes' content is unknown.
    adopted: bool = False
    # Whether this machine has begun to image the job's nodes.
    imaging_began: bool = False
    # Each named site's job. `job` is the first site's.
    sites: dict[str, int | None] = field(default_factory=dict)
    # The oldest comes first.
    extra_jobs: Annotated[tuple[ExtraJob, ...], Field(alias="additions")] = ()
    # When the job was submitted by the site's clock, for as long as no answer has come.
    sent: datetime | None = None
    # The name of the scheduler that has the jobs, where one frontend key may lead to several.
    scheduler: str | None = None

    def job_of(self, host: str, site: str | None = None) -> int | None:
        first = self.sites.get(site, self.job) if site else self.job
        # An ended job stays on record until its successor runs, which may bring the same host.
        return next((each.job for each in reversed(self.extra_jobs) if host in each.hosts), first)


@dataclass(frozen=True)
class SchedulerJob:
    """A cluster's jobs as the scheduler sees them now."""

    id: int
    running: bool
    starts: datetime | None
    # The earliest end of the running jobs.
    ends: datetime | None
    # False if some of the cluster's sites have no job. `id` is then that of a remaining job.
    on_all_sites: bool = True
    # The time until `ends` by the scheduler's clock, if the job is running.
    seconds_left: float | None = None


def why_not_ours(recorded: int | None, job: SchedulerJob | None) -> str:
    """Say why no command may use the nodes of a recorded job that does not run."""
    if job and job.id == recorded and job.on_all_sites:
        return f"job {recorded} is suspended or queued, so its nodes are not ours now"
    return f"job {recorded} has ended, so its nodes are no longer ours"


@dataclass(frozen=True)
class BookedJob:
    """The result of `Provider.book`."""

    # Whether this command submitted the job.
    is_new: bool = False
    # Whether a failed `up` may give the job back. A job that was booked for a date stays.
    may_undo: bool = False


@dataclass(frozen=True)
class ReservedHosts:
    """The result of `Provider.reserve`. A provider that images its hosts overrides `prepare`."""

    hosts: list[Host]

    def prepare(self, *, force_deploy: bool) -> tuple[list[Host], dict[str, str]]:
        """Return the hosts that are ready for the roles, and why each other host is not."""
        return self.hosts, {}


@dataclass(frozen=True)
class PowerReading:
    """One reading of a host's power meter."""

    host: str
    time: datetime
    watts: float
    # The kind of meter.
    source: str


@dataclass(frozen=True)
class PredictedHosts:
    """What is known of a cluster's hosts without reserving or contacting them."""

    # The `known_hosts` or, if there are none, the predicted hosts with their roles.
    hosts: Sequence[Host]
    # The account on a host whose route names none.
    login: str
    # What the user can do about a host whose size is not known.
    size_hint: str | None = None
    # The operating system's image, if the provider installs one.
    image: str | None = None
    # These two are by the hosts' names.
    architectures: Mapping[str, str] = field(default_factory=dict)
    data_dirs: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    # A part of the paths that is not known yet → what the user is shown for that part.
    placeholders: Mapping[str, str] = field(default_factory=dict)

    def login_of(self, host: Host) -> str:
        return (host.route and host.route.user) or self.login


class ReservationStore(Protocol):
    """The part of the cluster's record that a provider uses."""

    @property
    def reservation(self) -> Reservation | None: ...

    @property
    def nodes(self) -> Sequence[Node]: ...

    @property
    def former(self) -> Sequence[Node]:
        """The nodes that have left the cluster, and may still have its folder."""

    def with_current_roles(self, hosts: Sequence[Host]) -> list[Host]:
        """Return the hosts, each with the node role that it has now."""

    def save_reservation(
        self, reservation: Reservation | None, without: Collection[str] = ()
    ) -> None:
        """Save the reservation, and forget the nodes named in `without` in the same write."""


@dataclass(frozen=True)
class ProviderContext:
    """A provider's inputs, apart from its own keys."""

    name: str
    resources: Resources
    strict: bool
    # The least memory in MiB that a node of each role needs.
    memory_mb: Mapping[str, int]
    folder: Path
    record: ReservationStore
    progress: Progress
    # The descriptions of the file's services.
    products: Sequence[Product] = ()


class Provider(ABC):
    """A source of hosts. Without a scheduler, only the two abstract methods are needed."""

    ssh: Ssh
    # Whether a node is still the cluster's after a reboot.
    survives_reboots = True
    # What `status` advises in the last minutes of a job.
    near_end_hint = "`provision extend 1h` asks for more time"

    def __init__(self, context: ProviderContext) -> None:
        self.context = context

    @abstractmethod
    def known_hosts(self) -> list[Host] | None:
        """Return the hosts to choose from, if they are known without asking a scheduler."""

    @abstractmethod
    def default_base_dir(self, facts: HostFacts) -> str: ...

    @property
    def resources(self) -> Resources:
        """The file's resources, with what the provider fills in, such as each request's site."""
        return self.context.resources

    @property
    def folder_name(self) -> str:
        """The cluster's folder below `base_dir`."""
        return f"{self.context.name}.cluster"

    def request(self) -> str | None:
        """Return what the file asks of a scheduler, without contacting the scheduler."""
        return None

    def validate_request(self) -> str | None:
        """Check the request against the site, and return what `up` would submit."""
        return None

    def describe(self) -> PredictedHosts:
        """Describe the hosts for `plan --settings`. Changes nothing and contacts no host."""
        return PredictedHosts(self.known_hosts() or [], user_config.login())

    def facts_of(self, host: Host) -> HostFacts:
        return gather_facts(Shell(self.ssh, host.route))

    def with_folders(self, node: Node) -> Node:
        """Return the node with its folders, if only the provider can work those out."""
        return node

    def granted_memory_mb(self, host: Host, facts: HostFacts) -> int | None:
        """Return the memory to size the services for. None means all of the node's memory."""
        return host.memory_mb

    def diagnose(self) -> list[Finding]:
        """Return the provider's checks for `doctor`, which probes the known hosts itself."""
        return []

    def wait_out_outages(self) -> None:  # noqa: B027
        """From now on, wait minutes for a scheduler that does not answer, and not seconds."""

    def preflight(self, *, force_deploy: bool) -> None:  # noqa: B027
        """Refuse what cannot work, before anything is fetched or reserved."""

    def site_cache(self) -> SiteCache | None:
        """Return a cache for archives near the nodes, if this machine is far from them."""
        return None

    def book(self) -> BookedJob:
        """Find the cluster's job or submit one, without waiting for its start."""
        return BookedJob()

    def reserve(self, booked: BookedJob) -> ReservedHosts:
        """Wait for the job's start, reserve what a grown cluster lacks, and return the hosts."""
        return ReservedHosts(self.known_hosts() or [])

    def data_dirs(self, node: Node) -> tuple[str, ...]:
        """Make the node's disks ready, and return the cluster's folder on each further disk."""
        return ()

    def job_order(self) -> Mapping[str, int]:
        """Return, for each host of an extra job, that job's position among them, from 1."""
        return {}

    def cancel_new_jobs(self) -> None:  # noqa: B027
        """Give back the extra jobs that this command has submitted."""

    def release_unused_jobs(self, in_use: Collection[str]) -> None:  # noqa: B027
        """Give back each extra job that has no host in use."""

    def current_job(self) -> SchedulerJob | None:
        """Ask the scheduler for the cluster's job. None means that there is no unfinished job.

        Raises if the scheduler gives no answer.
        """
        return None

    def last_seen_job(self) -> SchedulerJob | None:
        """Return the job as this command last saw it, without asking the scheduler."""
        return None

    def why_ended(self) -> str:
        """Return what the scheduler tells of the end of the recorded job, if anything."""
        return ""

    def clean_up(self) -> None:  # noqa: B027
        """Remove the cluster's files that lie outside its nodes, as those are no longer used."""

    def power(self, hosts: Sequence[Host], begin: datetime, end: datetime) -> list[PowerReading]:
        """Return the readings of the testbed's own meters."""
        return []

    def release(self) -> None:  # noqa: B027
        """Give the reservation back, and return once the scheduler has ended every job."""


def require_plain_path(path: str) -> str:
    if odd := re.search(f"[^{PATH_CHARACTERS}]", path):
        raise ValueError(f"{path!r} holds {odd[0]!r}, which the products' own scripts mishandle")
    return path


def _remote_folder(path: str) -> str:
    if not re.match(r"/|~(/|$)", path):
        raise ValueError(f"{path!r} is a folder on the nodes, so it should start with / or ~/")
    return require_plain_path(path)


def _destination(text: str) -> str:
    parse_destination(text)
    return text


Destination = Annotated[str, AfterValidator(_destination)]
RemoteFolder = Annotated[str, AfterValidator(_remote_folder)]


class ProviderSpec(Model):
    short_for = "type"

    type: str
    base_dir: str | None = None

    @abstractmethod
    def open(self, context: ProviderContext) -> Provider: ...

    @property
    def shared_without_root(self) -> list[str]:
        """The hosts that have other users and give no root, as far as the file tells."""
        return []

    @property
    def network_obstacle(self) -> str | None:
        """Why the nodes' network cannot be changed, as far as the file tells."""
        return None

    @property
    def has_scheduler(self) -> bool:
        """Whether the nodes come from a scheduler's job, which has a walltime."""
        return False

    @property
    def adopted_job(self) -> int | None:
        """The id of a job that the user made. `down` leaves such a job unless told to end it."""
        return None

    @property
    def os_image(self) -> str | None:
        """The image that the provider installs on the nodes."""
        return None

    @property
    def distance_source(self) -> str | None:
        """`measure`, or the path of a file of distances."""
        return None

    def for_renewal(self) -> Self:
        """Return the keys for a job that follows the first job."""
        return self

    def for_build(self, walltime: int) -> Self:
        """Return the keys for a short job that only compiles."""
        return self

    @property
    def fixed_keys(self) -> Mapping[str, object]:
        """The keys that cannot change while the cluster is up."""
        return {"type": self.type, "base_dir": self.base_dir}

    @property
    def keys_fixed_by_nodes(self) -> Mapping[str, object]:
        """Further such keys, which can still change while the cluster has a job but no nodes."""
        return {}


def require_memory(role: str, needed_mb: int, memory_mb: int, host: str, hint: str) -> None:
    if memory_mb < needed_mb:
        raise InputError(
            f"too little memory: the services of role {role} need {needed_mb} MiB on a node, "
            f"but {host} has {memory_mb} MiB",
            hint=hint,
        )
