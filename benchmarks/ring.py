"""Bring up a Cassandra ring of 1 lab node and of 4. Exits 1 on a missed target."""

import argparse
import shutil
import sys
import tempfile
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import psutil
from rig import archives, lab, race, tools
from rig.recipe import BASE_DIR

SECONDS, BUSY = "until healthy, s", "processor time, s"


def busy_seconds() -> float:
    times = psutil.cpu_times()
    return float(times.user + times.system + times.softirq)


def found(
    folder: Path, sources: Mapping[str, Path], hosts: Sequence[str], size: int
) -> dict[str, float]:
    lab.wipe(hosts, BASE_DIR)
    shutil.rmtree(folder / "home", ignore_errors=True)
    services = {name: {"source": str(sources[name])} for name in ("java", "cassandra")}
    tools.write_cluster(folder, hosts, BASE_DIR, resources={"worker": size}, services=services)
    tools.provision(folder, "fetch")
    before = busy_seconds()
    return {SECONDS: tools.provision(folder, "up"), BUSY: busy_seconds() - before}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    with tempfile.TemporaryDirectory() as folder, lab.nodes(4) as hosts:
        lab.add_packages(hosts, "logrotate", "nftables")
        ring = partial(found, Path(folder), archives.real(Path(folder)), hosts)
        sizes = {"1 node": partial(ring, 1), "4 nodes": partial(ring, 4)}
        results = race.race(sizes, parser.parse_args().runs)
    race.print_table(results, "1 node")
    growth = race.ratio(results, SECONDS, "4 nodes", "1 node")
    return 0 if race.is_met("a ring of 4, over one node", growth, 1.5) else 1


if __name__ == "__main__":
    sys.exit(main())
