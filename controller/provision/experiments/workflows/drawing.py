"""A picture of the jobs: Graphviz's text, or one that needs no Graphviz."""

import statistics
from pathlib import Path

from provision.errors import InputError
from provision.experiments.workflows.jobs import Jobs
from provision.experiments.workflows.model import some

_TEXT, _PICTURES = (".dot", ".gv"), (".svg", ".png", ".pdf")
_PLAIN, _MERGED = "#dbe7f3", "#f8d9a8"
_MOST_DRAWN = 5_000
# With more in a level, or more levels, jobs are dots without names.
_MOST_NAMED = (24, 60)


def require_format(file: Path) -> None:
    if file.suffix.lower() not in (known := _TEXT + _PICTURES):
        raise InputError(f"cannot draw {file}: its name should end in {', '.join(known)}")


def draw(jobs: Jobs, file: Path) -> None:
    require_format(file)
    is_text = file.suffix.lower() in _TEXT
    if not is_text and len(jobs.all) > _MOST_DRAWN:
        cause = f"{len(jobs.all):,} jobs are too many for a picture, which takes {_MOST_DRAWN:,}"
        raise InputError(cause, hint="Merge them, or give --graph a .dot file.")
    file.parent.mkdir(parents=True, exist_ok=True)
    if is_text:
        file.write_text(_dot(jobs), "utf-8")
    else:
        _picture(jobs, file)


def _label(jobs: Jobs, index: int) -> str:
    job = jobs.all[index]
    ids = [task.id for task in jobs.tasks(index)]
    return f"{job.name}\n{some(ids, 3)}" if job.merged else job.name


def _dot(jobs: Jobs) -> str:
    def quoted(text: str) -> str:
        return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'

    lines = [f"digraph {quoted(jobs.flow.name)} {{", '  node [shape=box, style="rounded,filled"];']
    for index, job in enumerate(jobs.all):
        colour = _MERGED if job.merged else _PLAIN
        lines.append(f'  "{job.name}" [label={quoted(_label(jobs, index))}, fillcolor="{colour}"];')
        lines += (f'  "{jobs.all[each].name}" -> "{job.name}";' for each in jobs.parents[index])
    return "\n".join([*lines, "}\n"])


def _picture(jobs: Jobs, file: Path) -> None:
    """Levels go from left to right, as names are wider than they are tall."""
    import matplotlib
    from matplotlib.collections import LineCollection
    from matplotlib.figure import Figure

    columns: list[list[int]] = [[] for _ in range(max(jobs.levels) + 1)]
    for job, level in enumerate(jobs.levels):
        columns[level].append(job)
    heights: dict[int, float] = {}
    for column in columns:
        # Beside its parents, so that few edges cross.
        column.sort(
            key=lambda job: statistics.fmean([heights[p] for p in jobs.parents[job]] or [0])
        )
        heights |= {job: (n + 0.5) / len(column) for n, job in enumerate(column)}
    places = [(level, heights[job]) for job, level in enumerate(jobs.levels)]
    colours = [_MERGED if job.merged else _PLAIN for job in jobs.all]
    labels = [_label(jobs, job) for job in range(len(places))]
    tallest = max(map(len, columns))
    size = (14.0, 9.0)
    if named := tallest <= _MOST_NAMED[0] and len(columns) <= _MOST_NAMED[1]:
        widest = max(len(line) for label in labels for line in label.splitlines())
        size = (len(columns) * (0.7 + 0.065 * min(widest, 100)), 0.8 + 0.55 * tallest)
    # Names are text, not formulas or outlines.
    with matplotlib.rc_context({"text.parse_math": False, "svg.fonttype": "none"}):
        figure = Figure(figsize=size, layout="constrained")
        axes = figure.add_subplot(xlim=(-0.5, len(columns) - 0.5), ylim=(1, 0))
        axes.set_axis_off()
        axes.set_title(f"{jobs.flow.name}: {len(places):,} jobs, from left to right", fontsize=10)
        edges = [(places[p], places[job]) for job, own in enumerate(jobs.parents) for p in own]
        axes.add_collection(LineCollection(edges, colors="#8a8a8a", linewidths=0.6, zorder=1))
        if named:
            for (x, y), label, colour in zip(places, labels, colours, strict=True):
                box = {"boxstyle": "round", "facecolor": colour, "edgecolor": "#555555"}
                axes.text(x, y, label, ha="center", va="center", fontsize=8, bbox=box)
        else:
            xs, ys = zip(*places, strict=True)
            axes.scatter(xs, ys, s=24, c=colours, edgecolors="#555555", linewidths=0.4, zorder=2)
        figure.savefig(file)
