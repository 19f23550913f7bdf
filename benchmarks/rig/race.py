"""Run contenders in turn, so that a change in the machine's load meets them all, and compare."""

import sys
from collections.abc import Callable, Mapping
from statistics import median

# It measures one run, and names each figure with its unit.
Contender = Callable[[], Mapping[str, float]]
# Contender → figure → one value for each run.
Results = dict[str, dict[str, list[float]]]


def race(contenders: Mapping[str, Contender], runs: int) -> Results:
    results: Results = {name: {} for name in contenders}
    names = list(contenders)
    for run in range(runs):
        first = run % len(names)
        for name in names[first:] + names[:first]:
            figures = contenders[name]()
            shown = ", ".join(f"{figure} {value:.2f}" for figure, value in figures.items())
            print(f"run {run + 1}, {name}: {shown}", file=sys.stderr)
            for figure, value in figures.items():
                results[name].setdefault(figure, []).append(value)
    return results


def ratio(results: Results, figure: str, name: str, baseline: str) -> float:
    return median(results[name][figure]) / median(results[baseline][figure])


def print_table(results: Results, baseline: str | None) -> None:
    """In Markdown: each median, with its range and its ratio to the baseline's."""

    def cell(name: str, figure: str) -> str:
        if not (values := results[name].get(figure)):
            return ""
        spread = f" ({min(values):.2f} to {max(values):.2f})" if len(values) > 1 else ""
        if not baseline or figure not in results[baseline]:
            return f"{median(values):.2f}{spread}"
        return f"{median(values):.2f}{spread}, {ratio(results, figure, name, baseline):.2f}x"

    figures = list(dict.fromkeys(figure for each in results.values() for figure in each))
    print(f"\n| | {' | '.join(figures)} |\n|{'---|' * (len(figures) + 1)}")
    for name in results:
        print(f"| {name} | {' | '.join(cell(name, figure) for figure in figures)} |")


def is_met(target: str, value: float, most: float) -> bool:
    print(f"{'met' if value <= most else 'MISSED'}: {target} is {value:.2f}, at most {most:g}")
    return value <= most
