"""The cost of `workflow plan` for 10,000 and 100,000 tasks. Exits 1 on a missed target."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import median

from rig import race

SMALL, LARGE = 10_000, 100_000
LEVELS = 10
MERGES = {
    "unmerged": [],
    "horizontal": ["--merge", "horizontal", "--size", "50"],
    "runtime": ["--merge", "runtime", "--max-runtime", "60"],
    "auto": ["--merge", "auto", "--slots", "256"],
}
LIMITS = r"- {select: '/srv/vol(\d)/', name: 'disk\1', capacity: 100}"
TASK = """\
- type: job
  id: t{level}_{n}
  name: step{level}
  arguments: [-i, {first}, {second}, -o, f{level}_{n}]
  profiles:
    pegasus: {{runtime: {runtime}}}
  uses:
  - {{lfn: {first}, type: input}}
  - {{lfn: {second}, type: input}}
  - {{lfn: f{level}_{n}, type: output, stageOut: false, registerReplica: false}}
"""


def write_workflow(file: Path, tasks: int) -> None:
    """Each task reads the files of two in the level above. Its edges are also spelt out."""
    width = tasks // LEVELS
    with file.open("w") as out:
        out.write('pegasus: "5.0"\nname: large\ntransformationCatalog:\n  transformations:\n')
        for level in range(1, LEVELS + 1):
            site = "{name: condorpool, type: installed, pfn: /bin/true}"
            out.write(f"  - {{name: step{level}, sites: [{site}]}}\n")
        out.write("replicaCatalog:\n  replicas:\n")
        for n in range(width):
            out.write(f"  - {{lfn: f0_{n}, pfns: [{{site: nfs, pfn: /srv/vol{n % 8}/{n}}}]}}\n")
        out.write("jobs:\n")
        for level in range(1, LEVELS + 1):
            for n in range(width):
                first, second = (f"f{level - 1}_{each % width}" for each in (n, n + 1))
                runtime = (1 + (n * 37 + level) % 50) / 10
                out.write(
                    TASK.format(level=level, n=n, first=first, second=second, runtime=runtime)
                )
        out.write("jobDependencies:\n")
        for level in range(1, LEVELS):
            for n in range(width):
                children = f"t{level + 1}_{n}, t{level + 1}_{(n - 1) % width}"
                out.write(f"- {{id: t{level}_{n}, children: [{children}]}}\n")


def plan(file: Path, tasks: int, options: list[str]) -> dict[str, float]:
    """The whole command, from Python's start to the last file written."""
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "provision", "workflow", "plan", file, "--out", out]
        command += ["--shared", "/srv", "--limits", file.with_name("limits.yml"), *options]
        began = time.monotonic()
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            _, status, usage = os.wait4(process.pid, 0)
        seconds = time.monotonic() - began
        assert status == 0
        assert sum(sub.read_text().count("\n#task ") for sub in Path(out).glob("*.sub")) == tasks
    processor = usage.ru_utime + usage.ru_stime
    return {"s": seconds, "processor s": processor, "MB": usage.ru_maxrss * 1024 / 1e6}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--only", choices=MERGES, action="append")
    arguments = parser.parse_args()
    merges, contenders = arguments.only or list(MERGES), {}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "limits.yml").write_text(LIMITS)
        for tasks in (SMALL, LARGE):
            write_workflow(file := Path(folder, f"{tasks}.yml"), tasks)
            for name in merges:
                contenders[f"{tasks:,} tasks, {name}"] = partial(plan, file, tasks, MERGES[name])
        results = race.race(contenders, arguments.runs)
    race.print_table(results, None)
    verdicts = []
    for name in merges:
        small, large = f"{SMALL:,} tasks, {name}", f"{LARGE:,} tasks, {name}"
        verdicts.append(race.is_met(f"{large}, in s,", median(results[large]["s"]), 30))
        verdicts.append(race.is_met(f"{large}, in MB,", max(results[large]["MB"]), 1000))
        for figure in ("s", "processor s"):
            growth = race.ratio(results, figure, large, small)
            verdicts.append(race.is_met(f"the growth in {figure}, {name},", growth, 15))
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
