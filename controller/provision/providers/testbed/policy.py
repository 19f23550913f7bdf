"""Grid'5000's usage policy, which is audited afterwards and not enforced. Pure."""

from collections.abc import Iterator, Mapping
from datetime import datetime, time, timedelta
from zoneinfo import ZoneInfo

from provision.placement.slots import Span

PARIS = ZoneInfo("Europe/Paris")
MORNING, LATE_AFTERNOON, EVENING = time(9), time(17), time(19)
# A day's allowance on a cluster, in seconds of all its cores.
DAYTIME_QUOTA = 2 * 3600


def working_hours(span: Span) -> Iterator[Span]:
    """Those that overlap the span."""
    import holidays  # Slow to import, and most commands never need it.

    days_off = holidays.country_holidays("FR")
    day, last = (datetime.fromtimestamp(edge, PARIS).date() for edge in span)
    while day <= last:
        begin, end = (int(datetime.combine(day, t, PARIS).timestamp()) for t in (MORNING, EVENING))
        if day.weekday() < 5 and day not in days_off and begin < span.end and span.begin < end:
            yield Span(begin, end)
        day += timedelta(days=1)


def breaches(job: Span, now: int, shares: Mapping[str, float]) -> Iterator[str]:
    """`shares` has the part of each cluster's cores that the job takes."""
    if job.end - job.begin <= 3600 and job.begin - now < 600:
        return
    submitted = datetime.fromtimestamp(now, PARIS)
    for day in working_hours(job):
        morning, evening = (datetime.fromtimestamp(edge, PARIS) for edge in day)
        may_run_on = submitted.date() == evening.date() and submitted.time() >= LATE_AFTERNOON
        if job.begin < day.begin:
            yield f"it crosses {morning:%H:%M on %a %d %b}, Paris time"
        if job.end > day.end and not may_run_on:
            yield f"it crosses {evening:%H:%M on %a %d %b}, Paris time"
        seconds = min(job.end, day.end) - max(job.begin, day.begin)
        for cluster, share in shares.items():
            if share * seconds > DAYTIME_QUOTA:
                yield (
                    f"on {morning:%a %d %b} it takes {share * seconds / 3600:.1f} hours of all "
                    f"of {cluster} by day, where 2 are allowed"
                )
