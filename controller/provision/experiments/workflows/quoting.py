"""Text as a submit file has to spell it, so that it arrives unchanged."""

import re
from collections.abc import Sequence

# $(X), and functions such as $ENV(X).
_MACRO = re.compile(r"\$(?=\w*\()")
# HTCondor expands these however they are escaped: one when it matches the job, one over and over.
_INESCAPABLE = re.compile(r"\$\$\w*\(|\$\(dollar\)", re.IGNORECASE)
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f\ud800-\udfff]")


def words(items: Sequence[str]) -> str | None:
    """For `arguments` and `environment`. None if no submit file can hold them."""
    text = " ".join("'" + item.replace("'", "''").replace('"', '""') + "'" for item in items)
    if _CONTROL.search(text) or _INESCAPABLE.search(text):
        return None
    return '"' + _MACRO.sub("$(DOLLAR)", text) + '"'


def string(text: str) -> str:
    """For a `+attribute`. A backslash stands for itself, so there is no escape for a newline."""
    if _CONTROL.search(text):
        raise ValueError(f"{text!r} holds a newline or another control character")
    escaped = text.replace('"', '\\"')
    if not _INESCAPABLE.search(text):
        return '"' + _MACRO.sub("$(DOLLAR)", escaped) + '"'
    if text.endswith("\\"):
        raise ValueError(f"{text!r} holds a macro and ends in a backslash")
    return 'strcat("' + escaped.replace("$", '$", "') + '")'
