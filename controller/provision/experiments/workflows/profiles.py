"""Pegasus's profiles: what a task asks of the pool, and how it wants to be merged."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from provision.experiments.workflows.document import Entry

# (namespace, key) → value.
Layer = dict[tuple[str, str], str]

_NAMESPACES = frozenset(["pegasus", "env", "condor", "dagman", "globus", "hints", "selector"])
# Keys that would change what a task does, so that to go on without them would be wrong.
_UNSUPPORTED = {
    "condor": re.compile(
        r"executable|arguments|args|environment|env|input|output|error|log|queue|initial_?dir|iwd"
        r"|remote_initialdir|(should_|when_to_)?transfer_\w+|preserve_relative_paths|stream_\w+"
        r"|output_destination|grid_resource|(docker|container)_\w+|\+singularityimage"
        r"|concurrency_limits_expr"
    ),
    "dagman": re.compile(r"(pre|post|abort-dag-on|vars|noop)\b.*|pre_skip"),
    "pegasus": re.compile(r"exitcode\..*|container\..*|gridstart\.launcher.*|.*\.expr"),
}
_COMMAND = re.compile(r"\+?[a-z_][a-z0-9_.]*")
_SIZE = re.compile(r"(\d+\.?\d*)\s*(?:([KMGT])i?B?)?", re.IGNORECASE)
_KIB = {"K": 1, "M": 2**10, "G": 2**20, "T": 2**30}
# Pegasus's key → HTCondor's, and the unit of a bare number.
_REQUESTS = {
    "cores": ("request_cpus", None),
    "gpus": ("request_gpus", None),
    "memory": ("request_memory", "M"),
    "diskspace": ("request_disk", "M"),
}
_CONDOR_UNITS = {
    "request_cpus": None,
    "request_gpus": None,
    "request_memory": "M",
    "request_disk": "K",
}


@dataclass(slots=True)
class Profile:
    runtime: float | None = None
    # In HTCondor's units, or an expression.
    requests: dict[str, int | str] = field(default_factory=dict)
    # clusters.size, clusters.num and clusters.maxruntime.
    size: int | None = None
    num: int | None = None
    max_runtime: float | None = None
    retries: int | None = None
    priority: int | None = None
    category: str | None = None
    # The most jobs of that category that DAGMan may have in the queue.
    max_jobs: int | None = None
    environment: dict[str, str] = field(default_factory=dict)
    condor: dict[str, str] = field(default_factory=dict)
    # All the rest, as `namespace.key`. A label is among it, as its key is the user's choice.
    other: dict[str, str] = field(default_factory=dict)

    @property
    def cores(self) -> int:
        cores = self.requests.get("request_cpus")
        return cores if isinstance(cores, int) and cores else 1


def layer(owner: Entry) -> Layer:
    found: Layer = {}
    if "profiles" not in owner:
        return found
    profiles = owner.entry("profiles")
    profiles.allow(_NAMESPACES)
    for namespace in filter(_NAMESPACES.__contains__, profiles):
        values = profiles.entry(namespace)
        for key in values:
            if not key.startswith("x-"):
                found[namespace, _spelt(namespace, key)] = values.optional(key) or ""
    return found


def unsupported(profiles: Layer) -> list[str]:
    return [
        f"the profile {namespace}.{key}" + f" = {value}" * (key == "universe")
        for (namespace, key), value in profiles.items()
        if (namespace in _UNSUPPORTED and _UNSUPPORTED[namespace].fullmatch(key))
        or (namespace == "condor" and key == "universe" and value.lower() != "vanilla")
    ]


def interpret(profiles: Layer) -> Profile:
    """Raises ValueError for a value that makes no sense."""
    profile = Profile()
    for (namespace, key), value in profiles.items():
        try:
            _take(profile, namespace, key, value, profiles)
        except ValueError as error:
            raise ValueError(f"the profile {namespace}.{key} {error}, not {value!r}") from None
    return profile


def number(text: str) -> float:
    try:
        if 0 <= (value := float(text)) < 1e15:
            return value
    except ValueError:
        pass
    raise ValueError("should be a number, 0 or more")


def _spelt(namespace: str, key: str) -> str:
    if namespace == "env":
        return key
    if namespace == "condor" and key.lower().startswith(("+", "my.")):
        return f"+{key[1 if key[0] == '+' else 3 :]}".lower()
    return key.lower()


def _take(profile: Profile, namespace: str, key: str, value: str, all_: Layer) -> None:
    match namespace, key:
        case "pegasus", "runtime" | "job.runtime":
            profile.runtime = number(value)
        case "globus" | "pegasus", "maxwalltime":
            if profile.runtime is None:
                profile.runtime = 60 * number(value)
        case "pegasus", "clusters.size":
            profile.size = _whole(value, 1)
        case "pegasus", "clusters.num":
            profile.num = _whole(value, 1)
        case "pegasus", "clusters.maxruntime":
            profile.max_runtime = number(value)
        case "pegasus", "cores" if not (value.isdecimal() and int(value)):
            # Pegasus takes it for 1. It is reported among those that have no effect.
            profile.other[f"pegasus.cores = {value}"] = value
        case "pegasus", _ if key in _REQUESTS:
            command, unit = _REQUESTS[key]
            profile.requests.setdefault(command, _amount(value, unit, _CONDOR_UNITS[command]))
        case "condor", _:
            _take_command(profile, key, value)
        case "env", _:
            if not key or "=" in key or "\0" in key:
                raise ValueError("should be a variable's name")
            profile.environment[key] = value
        case "dagman", "retry":
            profile.retries = _whole(value, 0)
        case "dagman", "priority":
            profile.priority = _whole(value, -(2**31))
        case "dagman", "category":
            profile.category = value
        case "dagman", _ if key.endswith(".maxjobs"):
            if key == f"{all_.get(('dagman', 'category'), '').lower()}.maxjobs":
                profile.max_jobs = _whole(value, 1)
        case "hints" | "selector", "execution.site" | "pfn":
            pass
        case _:
            profile.other[f"{namespace}.{key}"] = value


def _take_command(profile: Profile, key: str, value: str) -> None:
    """Its value is in HTCondor's own language, and goes into the submit file as it is."""
    value = value.strip()
    if not _COMMAND.fullmatch(key):
        raise ValueError("should be named as a submit command is")
    if not value or not value.replace("\t", " ").isprintable() or value.endswith("\\"):
        raise ValueError("should be one line that does not end in a backslash")
    if key in _CONDOR_UNITS:
        unit = _CONDOR_UNITS[key]
        profile.requests[key] = _amount(value, unit, unit) if _SIZE.fullmatch(value) else value
    elif key != "universe":
        profile.condor[key] = value


def _whole(text: str, least: int) -> int:
    if not re.fullmatch(r"-?\d{1,10}", text := text.strip()) or int(text) < least:
        raise ValueError("should be a whole number" + f", {least} or more" * (least >= 0))
    return int(text)


def _amount(text: str, unit: str | None, wanted: str | None) -> int:
    if not (unit and wanted):
        return _whole(text, 0)
    if not (size := _SIZE.fullmatch(text.strip())):
        raise ValueError("should be a size, such as 512 or 2 GB")
    return math.ceil(float(size[1]) * _KIB[(size[2] or unit).upper()] / _KIB[wanted])


def site_wanted(profiles: Mapping[tuple[str, str], str]) -> str | None:
    return profiles.get(("selector", "execution.site")) or profiles.get(("hints", "execution.site"))
