"""A workflow of short tasks on two workers, merged and not. Exits 1 on a missed target."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from rig import lab, race

EXAMPLE = Path(__file__).resolve().parents[1] / "examples/workflows/factors"
CLUSTER = """
name: bench-workflow
provider: {{type: ssh, hosts: {}, user: root}}
resources: {{master: 1, worker: 2}}
services: {{htcondor: }}
"""
MERGES = {
    "unmerged": [],
    "horizontal": ["--merge", "horizontal", "--num", "4"],
    "auto": ["--merge", "auto"],
}


def provision(folder: Path, *arguments: str) -> str:
    command = [lab.ENTER, sys.executable, "-m", "provision", *arguments]
    environment = os.environ | {"PROVISION_HOME": str(folder / "home")}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr + done.stdout)
    return done.stdout


def run(folder: Path, options: list[str], seen: list[dict[str, bytes]]) -> dict[str, float]:
    """The whole command, from planning until the outputs are home."""
    out = tempfile.mkdtemp(dir=folder)
    began = time.monotonic()
    status = json.loads(provision(folder, "workflow", "run", "--out", out, "--json", *options))
    seconds = time.monotonic() - began
    seen.append({file.name: file.read_bytes() for file in Path(status["outputs"]).iterdir()})
    assert seen[-1]["total.txt"]
    assert seen[-1] == seen[0], "the outputs differ"
    tasks = status["tasks"]
    return {"s": seconds, "tasks": len(tasks), "jobs": len({task["job"] for task in tasks})}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    runs, seen = parser.parse_args().runs, []
    with tempfile.TemporaryDirectory() as scratch, lab.nodes(3, image="debian13-min") as names:
        folder = shutil.copytree(EXAMPLE, Path(scratch, "factors"))
        text = subprocess.check_output([sys.executable, folder / "generate.py"])
        (folder / "workflow.yml").write_bytes(text)
        (folder / "cluster.yml").write_text(CLUSTER.format(json.dumps(names)))
        provision(folder, "up")
        contenders = {name: partial(run, folder, each, seen) for name, each in MERGES.items()}
        results = race.race(contenders, runs)
    race.print_table(results, "unmerged")
    share = race.ratio(results, "s", "auto", "unmerged")
    return 0 if race.is_met("the time with --merge auto, to that without,", share, 1 / 5) else 1


if __name__ == "__main__":
    sys.exit(main())
