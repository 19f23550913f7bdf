"""Find the secrets among settings, and blot them out wherever they appear."""

import json
import mmap
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.sax.saxutils import escape

MASK = "********"
_SECRET_KEY = re.compile(
    r"(secret|pass(word|wd|phrase)|pwd|(?<!initial_)token|credentials?"
    r"|(secret|access|api|private|encryption)[._-]?key([._-]id)?)$|account\.key\.",
    re.IGNORECASE,
)
# As in a JVM's options or a URL.
_INSIDE = re.compile(
    r"""(?P<key>[\w.-]+)=['"]?(?P<value>[^\s&;'"]+)|://[^/\s:@]*:(?P<password>[^/\s]+)@"""
)
# Anything shorter turns up in every log by chance.
_SHORTEST = 4


def secrets_in(value: Any, key: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for name, item in value.items():
            yield from secrets_in(item, str(name))
    elif isinstance(value, list):
        for item in value:
            yield from secrets_in(item, key)
    elif _is_secret(key, value):
        yield str(value)
    elif isinstance(value, str):
        for found in _INSIDE.finditer(value):
            if found["password"] or _is_secret(found["key"], found["value"]):
                yield found["password"] or found["value"]


def redacted(value: Any, key: str = "") -> Any:
    if isinstance(value, dict):
        return {name: redacted(item, str(name)) for name, item in value.items()}
    if isinstance(value, list):
        return [redacted(item, key) for item in value]
    if _is_secret(key, value):
        return MASK
    for secret in secrets_in(value):
        value = value.replace(secret, MASK)
    return value


def secrets_of_job(configuration: Path) -> Iterator[str]:
    """MapReduce keeps all of a job's settings in its history, `--conf` too."""
    for each in ElementTree.parse(configuration).iter("property"):
        if not each.findtext("source", "").endswith("-default.xml"):
            yield from secrets_in(each.findtext("value"), each.findtext("name", ""))


def blot_out(file: Path, secrets: Collection[str]) -> None:
    """With as many stars as there were bytes, which leaves a binary format readable."""
    long = (secret for secret in secrets if len(secret) >= _SHORTEST)
    forms = {form for each in long for form in (each, escape(each), json.dumps(each)[1:-1])}
    if not (forms and file.stat().st_size):
        return
    longest_first = sorted(forms, key=len, reverse=True)
    pattern = re.compile(b"|".join(re.escape(form.encode()) for form in longest_first))
    with file.open("r+b") as opened, mmap.mmap(opened.fileno(), 0) as content:
        for start, end in [found.span() for found in pattern.finditer(content)]:
            content[start:end] = b"*" * (end - start)


def _is_secret(key: str, value: Any) -> bool:
    return bool(_SECRET_KEY.search(key)) and str(value).lower() not in ("", "none", "true", "false")
