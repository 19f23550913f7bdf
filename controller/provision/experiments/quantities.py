"""Sizes, rates and times, as a sweep's file writes them."""

import re
from contextlib import suppress

from provision.schema.times import LONGEST_HOURS, seconds

_NUMBER = r"(\d+(?:\.\d+)?) ?"
_POWERS = {"": 0, "k": 1, "m": 2, "g": 3, "t": 4}
_SECONDS = {"us": 1e-6, "ms": 1e-3, "s": 1, "": 1}


def size(text: object) -> int:
    """In bytes. A kB is 1,000 of them and a KiB 1,024."""
    found = re.fullmatch(rf"{_NUMBER}(?:([kmgt])(i?))?b?", str(text).strip().lower())
    if not found:
        raise ValueError(f"{text!r} should be a size such as 500MB or 2GiB")
    return round(float(found[1]) * int((1024 if found[3] else 1000) ** _POWERS[found[2] or ""]))


def rate(text: str) -> int:
    """In bits a second."""
    found = re.fullmatch(rf"{_NUMBER}([kmgt]?)bits?(?:/s)?", text.strip().lower())
    if not found or (bits := round(float(found[1]) * 1000 ** _POWERS[found[2]])) < 1000:
        raise ValueError(f"{text!r} should be a rate such as 100mbit, of at least 1kbit")
    return int(bits)


def span(text: str) -> float:
    """In seconds, which a bare number counts, as in `--timeout`."""
    if found := re.fullmatch(rf"{_NUMBER}(us|ms|s|)", text.strip().lower()):
        return min(float(found[1]) * _SECONDS[found[2]], LONGEST_HOURS * 3600)
    # 1:30 would be hours here, and minutes to many.
    with suppress(ValueError):
        if text.count(":") != 1:
            return float(seconds(text))
    raise ValueError(f"{text!r} should be a time such as 20ms, 60s, 20m or 1h30m")


def spelt(duration: float) -> str:
    if duration < 90:
        return f"{duration:.0f} s"
    hours, minutes = divmod(round(duration / 60), 60)
    return f"{hours} h {minutes:02} min" if hours else f"{minutes} min"
