"""Free slots as a calendar in text."""

from collections.abc import Iterator, Sequence
from datetime import datetime, time, timedelta

from provision.lifecycle.testbed import Slot

CELL = timedelta(minutes=30)
CELLS = 48


def chart(slots: Sequence[Slot]) -> Iterator[str]:
    """A line for each day, in this machine's time."""
    yield " " * 11 + "".join(f"{hour:<6}" for hour in range(0, 24, 3)).rstrip()
    spans = [(_wall(slot.earliest), _wall(slot.latest)) for slot in slots]
    day = datetime.combine(spans[0][0], time())
    while day <= spans[-1][1]:
        cells = (day + index * CELL for index in range(CELLS))
        marks = (any(a < cell + CELL and cell <= b for a, b in spans) for cell in cells)
        yield f"{day:%a %d %b} " + "".join("#" if mark else "." for mark in marks)
        day += timedelta(days=1)
    yield "# marks each half hour in which the request could start."


def _wall(moment: datetime) -> datetime:
    return moment.astimezone().replace(tzinfo=None)
