"""Find a run's figures in what it printed."""

import math
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from statistics import fmean
from typing import Any

from provision.experiments.keys import Metric
from provision.experiments.parameters import Value

_COMBINE: dict[str, Callable[[list[Any]], float]] = {
    "sum": sum,
    "mean": fmean,
    "min": min,
    "max": max,
}


def log_of(folder: Path, stream: str, node: str | None) -> Path:
    """The node is named if the command ran on several."""
    return folder / ".".join(filter(None, [stream, node, "log"]))


def extract(
    metrics: Mapping[str, Metric], folder: Path, nodes: list[str]
) -> tuple[dict[str, Value], str | None]:
    """Those that are there, and what is wrong with the first that is not."""

    def text(stream: str, node: str) -> str:
        log = log_of(folder, stream, node if len(nodes) > 1 else None)
        return log.read_text("utf-8", "replace") if metrics and log.exists() else ""

    streams = {node: [text("stdout", node), text("stderr", node)] for node in nodes}
    values, problems = {}, []
    for name, metric in metrics.items():
        try:
            values[name] = _value(metric, streams)
        except ValueError as error:
            problems.append(f"the metric {name} {error}")
    return values, next(iter(problems), None)


def _value(metric: Metric, streams: Mapping[str, list[str]]) -> Value:
    found: dict[str, Value] = {}
    for node, texts in streams.items():
        matches = (re.findall(metric.pattern, text, re.MULTILINE) for text in texts)
        if each := next(filter(None, matches), None):
            found[node] = _typed(each[-1])
    silent = [node for node in streams if node not in found]
    if not found or (metric.combine and silent):
        raise ValueError(f"is not in the output{f' of {silent[0]}' if len(streams) > 1 else ''}")
    values = list(found.values())
    if not metric.combine:
        if len(set(values)) > 1:
            raise ValueError("differs between the nodes, so it needs a `combine`")
        return values[0]
    if words := [value for value in values if isinstance(value, str)]:
        raise ValueError(f"is {words[0]!r}, which is no number to combine")
    return _typed(f"{_COMBINE[metric.combine](values):.15g}")


def _typed(text: str) -> Value:
    for number in (int, float):
        with suppress(ValueError, OverflowError):
            if "_" not in text and math.isfinite(number(text)):
                return number(text)
    return text
