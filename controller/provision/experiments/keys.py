"""A sweep's file as a model. Its texts are still templates here."""

import re
from collections.abc import Iterator
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from provision.experiments import templates
from provision.experiments.parameters import Axes, count, name_problem, names_of, read_axes
from provision.schema import Location, Model, refuse_all, suggest
from provision.schema.times import Duration
from provision.schema.values import File, Label, as_list, one_of, one_or_more

MOST_RUNS = 1_000_000
FAULTS = ("kill", "stop", "restart")


def _command(value: Any) -> templates.Command:
    words = as_list(value)
    if not all(isinstance(word, str) for word in words):
        raise ValueError("should be text or a list of words; quote one that has `: ` or is null")
    if not "".join(words).strip():
        raise ValueError("should not be empty")
    if "\0" in "".join(words):
        raise ValueError("holds a NUL character, which no command can")
    return str(value) if isinstance(value, str) else tuple(map(str, words))


def _roles(value: Any) -> Any:
    return ",".join(map(str, value)) if isinstance(value, list) else value


def _pattern(text: str) -> str:
    if re.search(r"\{\{ *\w+ *\}\}", text):
        raise ValueError("a pattern is no template; match any value there, as with \\S+")
    try:
        if re.compile(text).groups > 1:
            raise ValueError("should have one group, for the value; write the others as (?:…)")
    except re.error as error:
        raise ValueError(f"{text!r} is no regular expression: {error}") from None
    return text


Command = Annotated[Any, AfterValidator(_command)]
OptionalCommand = Annotated[Any, AfterValidator(lambda v: None if v is None else _command(v))]
On = Annotated[str | None, BeforeValidator(_roles)]
Texts = Annotated[tuple[str, ...], BeforeValidator(as_list)]
Count = Annotated[int, Field(ge=0, le=MOST_RUNS)]


class Step(Model):
    run: Command
    on: On = None
    user: str | None = None
    timeout: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _bare_command(cls, value: Any) -> Any:
        return value if isinstance(value, dict) else {"run": value}


class DatasetKeys(Model):
    path: str | None = None
    size: str | None = None
    prepare: OptionalCommand = None
    generate: OptionalCommand = None
    on: On = None

    @model_validator(mode="after")
    def _of_one_kind(self) -> Self:
        if bool(self.path) == bool(self.generate):
            raise ValueError("give either a `path` or a command to `generate` it")
        strays = [key for key in ("size", "prepare") if self.generate and getattr(self, key)]
        refuse_all(((key,), "this goes with `path`") for key in strays)
        return self


def _dataset(value: Any) -> DatasetKeys | str | None:
    return value if isinstance(value, str | None) else DatasetKeys.model_validate(value)


class FaultKeys(Model):
    at: str
    kill: str | None = None
    stop: str | None = None
    restart: str | None = None
    on: On = None

    @model_validator(mode="after")
    def _one_action(self) -> Self:
        if sum(bool(getattr(self, action)) for action in FAULTS) != 1:
            raise ValueError("give one of `kill`, `stop` and `restart`")
        return self


class LinkKeys(Model):
    between: Texts
    delay: str | None = None
    rate: str | None = None

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if len(self.between) != 2:
            refuse_all([(("between",), "should be two node roles, or one twice")])
        if not (self.delay or self.rate):
            raise ValueError("give a `delay`, a `rate` or both")
        return self


class Metric(Model):
    pattern: Annotated[str, AfterValidator(_pattern)]
    combine: Annotated[str, one_of("sum", "mean", "min", "max")] | None = None

    @model_validator(mode="before")
    @classmethod
    def _bare_pattern(cls, value: Any) -> Any:
        return {"pattern": value} if isinstance(value, str) else value


class BuildKeys(Model):
    files: Texts = ()
    run: Command
    outputs: Annotated[tuple[str, ...], BeforeValidator(one_or_more)]
    user: str | None = None
    walltime: Duration = 1800


Steps = Annotated[tuple[Step, ...], BeforeValidator(as_list)]
Exclusion = Annotated[dict[str, Texts], Field(min_length=1)]


class SweepSpec(Model):
    name: Label
    cluster: File = Field("cluster.yml")  # type: ignore[assignment]
    parameters: Annotated[Any, AfterValidator(read_axes)] = None
    exclude: Annotated[tuple[Exclusion, ...], BeforeValidator(as_list)] = ()
    repeat: Annotated[Count, Field(ge=1)] = 1
    warmup: Count = 0
    retries: Count = 0
    shuffle: int | None = None
    renew: bool = False
    configure: dict[str, Any] = Field(default_factory=dict)
    # Its keys, or the name of one of `datasets`.
    dataset: Annotated[Any, AfterValidator(_dataset)] = None
    datasets: dict[str, DatasetKeys] = Field(default_factory=dict)
    reset: Annotated[str, one_of("dataset", "run", "never")] = "dataset"
    before: Steps = ()
    # A program may give a function instead.
    run: OptionalCommand = None
    after: Steps = ()
    on: On = None
    user: str | None = None
    files: Texts = ()
    outputs: Texts = ()
    faults: Annotated[tuple[FaultKeys, ...], BeforeValidator(as_list)] = ()
    network: Annotated[tuple[LinkKeys, ...], BeforeValidator(as_list)] = ()
    timeout: str | None = None
    metrics: dict[str, Metric] = Field(default_factory=dict)
    build: BuildKeys | None = None

    @property
    def axes(self) -> Axes:
        """Named datasets are an axis of their own, unless `dataset` or a parameter picks them."""
        axes: Axes = self.parameters
        if self.datasets and not self.dataset and "dataset" not in names_of(axes):
            return {"dataset": [(name, {}) for name in self.datasets], **axes}
        return axes

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        refuse_all(self._contradictions())
        return self

    def _contradictions(self) -> Iterator[tuple[Location, str]]:
        known = names_of(self.axes)
        if (runs := count(self.axes) * self.repeat) > MOST_RUNS:
            yield ("parameters",), f"{runs:,} runs are over the limit of {MOST_RUNS:,}"
        for number, rule in enumerate(self.exclude):
            for name, values in rule.items():
                at = "exclude", number, name
                if name not in known:
                    yield at, f"there is no such parameter; {suggest(name, known)}"
                elif strays := [value for value in values if value not in known[name]]:
                    yield at, f"it is never {strays[0]}; {suggest(strays[0], sorted(known[name]))}"
        for name in self.metrics:
            problem = "a parameter has this name" if name in known else None
            if problem := problem or name_problem(name):
                yield ("metrics", name), problem
        if self.datasets and isinstance(self.dataset, DatasetKeys):
            yield ("dataset",), "beside `datasets`, this should be the name of one of them"
        if "name" in self.configure:
            yield ("configure", "name"), "the cluster keeps its name throughout a sweep"
