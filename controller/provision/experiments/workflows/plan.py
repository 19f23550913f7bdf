"""A workflow as jobs, which can be looked at, drawn or written out for DAGMan."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from provision.errors import InputError
from provision.experiments.workflows import drawing, folder
from provision.experiments.workflows.jobs import Figures
from provision.experiments.workflows.submit import Submission


@dataclass(frozen=True, slots=True)
class PlannedJob:
    name: str
    # Task ids, in running order.
    members: list[str]
    parents: list[str]


@dataclass(frozen=True)
class Plan:
    submission: Submission
    before: Figures

    @property
    def name(self) -> str:
        return self.submission.jobs.flow.name

    @property
    def after(self) -> Figures:
        return self.submission.jobs.figures()

    @property
    def capacities(self) -> dict[str, float]:
        return self.submission.budget.capacities

    @cached_property
    def jobs(self) -> list[PlannedJob]:
        jobs = self.submission.jobs
        return [
            PlannedJob(
                job.name,
                [task.id for task in jobs.tasks(index)],
                [jobs.all[each].name for each in jobs.parents[index]],
            )
            for index, job in enumerate(jobs.all)
        ]

    def write(self, out: str | os.PathLike[str]) -> Path:
        """With the inputs and programs that the jobs need. Returns the DAG's file."""
        with _writing(out, "--out"):
            folder.write(self.submission, Path(out))
        return Path(out, self.submission.dag_name)

    def draw(self, file: str | os.PathLike[str]) -> None:
        """As .dot, .svg, .png or .pdf."""
        with _writing(file, "--graph"):
            drawing.draw(self.submission.jobs, Path(file))


@contextmanager
def _writing(place: str | os.PathLike[str], option: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write {place}: {error}", hint=f"Give another {option}.") from None
