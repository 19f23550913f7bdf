import pytest

import flows
from provision import Progress, Workflow


@pytest.fixture
def warnings():
    return []


@pytest.fixture
def load(tmp_path, warnings):
    progress = Progress()
    progress.warn = warnings.append

    def workflow(tasks, edges="", *, limits=None, shared=(), **more):
        if limits:
            (tmp_path / "limits.yml").write_text(limits)
        file = flows.write(tmp_path, tasks, edges, **more)
        limits = limits and tmp_path / "limits.yml"
        return Workflow.from_file(file, limits=limits, shared=shared, progress=progress)

    return workflow


@pytest.fixture
def subs(tmp_path):
    """Writes a plan, and gives each job's commands by its members."""

    def written(plan):
        out = plan.write(tmp_path / "plan").parent
        return {" ".join(j.members): flows.commands(out / f"{j.name}.sub") for j in plan.jobs}

    return written
