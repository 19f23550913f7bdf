"""What only a testbed can answer: its hardware, its free slots, and more time."""

from dataclasses import dataclass
from datetime import UTC, datetime

from provision.errors import InputError
from provision.placement.slots import Span, joined
from provision.providers.testbed import Testbed
from provision.providers.testbed.hardware import HardwareCluster, summarise
from provision.providers.testbed.jobs import Extension
from provision.tenancy import Tenancy


@dataclass(frozen=True)
class Slot:
    """The request is free to start at any moment from `earliest` to `latest`."""

    earliest: datetime
    latest: datetime


def hardware(tenancy: Tenancy) -> list[HardwareCluster]:
    testbed = _testbed(tenancy, "hardware")
    testbed.log_in()
    return [
        cluster
        for name, site in testbed.sites.items()
        for cluster in summarise(name, site.machines())
    ]


def slots(tenancy: Tenancy, *, days: int, off_hours: bool) -> list[Slot]:
    testbed = _testbed(tenancy, "slots")
    testbed.log_in()
    spans: list[Span] = []
    for span in testbed.booker.starts(off_hours=off_hours):
        horizon = (spans[0] if spans else span).begin + days * 86400
        spans += [Span(span.begin, min(span.end, horizon))] if span.begin < horizon else []
        if span.end >= horizon:
            break
    return [
        Slot(datetime.fromtimestamp(span.begin, UTC), datetime.fromtimestamp(span.end - 1, UTC))
        for span in joined(spans)
    ]


def extend(tenancy: Tenancy, seconds: int) -> Extension:
    testbed = _testbed(tenancy, "extend")
    jobs = testbed.jobs.live()
    if len(jobs) < len(testbed.sites) or not all(job.is_running for job in jobs.values()):
        raise InputError(f"the cluster {tenancy.spec.name} has no running job to extend")
    with tenancy.progress.phase("Asking OAR for more time"):
        return testbed.jobs.extend(seconds)


def _testbed(tenancy: Tenancy, command: str) -> Testbed:
    if not isinstance(tenancy.provider, Testbed):
        kind = tenancy.spec.provider.type
        raise InputError(f"`{command}` is for the providers oar and g5k, not {kind}")
    return tenancy.provider
