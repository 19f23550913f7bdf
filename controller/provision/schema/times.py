"""Durations and dates as testbed users write them."""

import re
from datetime import datetime
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator

LONGEST_HOURS = 1000


def seconds(value: Any) -> Any:
    # Files give text; a number comes from our own state and is in seconds already.
    if isinstance(value, int):
        return value
    text = str(value).lower().replace(" ", "")
    if clock := re.fullmatch(r"(\d+)(?::([0-5]?\d)(?::([0-5]?\d))?)?", text):
        parts: tuple[str | None, ...] = (None, *clock.groups())
    elif units := re.fullmatch(
        r"(?:(\d+)d)?(?:(\d+(?:\.\d+)?)h)?(?:(\d+)m(?:in)?)?(?:(\d+)s)?", text
    ):
        parts = units.groups()
    else:
        raise ValueError(f"{value!r} is not a duration such as 2h, 90m, 1h30m or 1:30:00")
    total = round(sum(float(n or 0) * s for n, s in zip(parts, (86400, 3600, 60, 1), strict=True)))
    if not 0 < total <= LONGEST_HOURS * 3600:
        raise ValueError(
            f"{value!r} should be above zero and at most {LONGEST_HOURS} hours "
            "(a bare number counts hours)"
        )
    return total


def clock(total: int) -> str:
    """Seconds as OAR's hours:minutes:seconds."""
    return f"{total // 3600}:{total // 60 % 60:02}:{total % 60:02}"


def _start(text: str) -> str:
    if text.lower() in ("now", "earliest"):
        return text.lower()
    try:
        return datetime.fromisoformat(text).isoformat(" ", "seconds")
    except ValueError:
        raise ValueError(
            f"{text!r} should be now, earliest or a date such as 2027-01-15 19:00"
        ) from None


Duration = Annotated[int, BeforeValidator(seconds)]
Start = Annotated[str, AfterValidator(_start)]
