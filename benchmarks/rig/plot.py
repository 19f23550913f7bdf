"""Draw the medians of some races as bars."""

from collections.abc import Mapping
from pathlib import Path
from statistics import median

from matplotlib import pyplot

from .race import Results


def draw(races: Mapping[str, Results], highlighted: str, file: Path) -> None:
    """A row for each race, and a column for each figure."""
    figures = list(next(iter(races.values()))[highlighted])
    pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 9})
    sheet, rows = pyplot.subplots(
        len(races), len(figures), figsize=(8, 1.9 * len(races)), squeeze=False, layout="constrained"
    )
    for (title, results), row in zip(races.items(), rows, strict=True):
        for figure, axes in zip(figures, row, strict=True):
            values = {
                name: median(each[figure]) for name, each in results.items() if figure in each
            }
            colours = ["#1f6feb" if name == highlighted else "#b0b7c0" for name in values]
            bars = axes.barh(list(values), list(values.values()), color=colours)
            axes.bar_label(bars, fmt="%.1f", padding=3)
            axes.set(title=f"{title}\n{figure}", xticks=[], frame_on=False)
            axes.margins(x=0.15)
            axes.invert_yaxis()
    sheet.savefig(file, metadata={"Date": None})
