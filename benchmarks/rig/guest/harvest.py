"""On a node that the roles have set up: print what another tool must do to end the same way."""

import json
import shlex
import sys
from pathlib import Path

STOCK = {"hadoop": "etc/hadoop", "cassandra": "conf", "spark": "conf"}
ENVIRONMENT = {"PATH": "/usr/bin:/bin", "LANG": "C.UTF-8", "HOME": "/home/provision"}


def daemon(here, name, spec):
    env = ["/usr/bin/env", *(f"{k}={v}" for k, v in (ENVIRONMENT | spec["env"]).items())]
    start = ["start-stop-daemon", "--start", "--oknodo", "--background", "--chuid=provision"]
    start += [f"--pidfile=/run/{name}.pid", "--make-pidfile", f"--output={here}/logs/{name}.log"]
    start += ["--startas", env[0], "--", *env[1:], *spec["command"], *spec.get("first_start", ())]
    as_user = ["runuser", "-u", "provision", "--", *env]
    return {
        "start": shlex.join(start),
        "setups": [
            {**each, "command": shlex.join(as_user + each["command"])}
            for each in spec.get("setup", ())
        ],
        "probes": [{**probe, "env": ENVIRONMENT | spec["env"]} for probe in spec["probes"]],
    }


def product(here, is_started):
    record = json.loads((here / "deployment.json").read_text())
    stock, conf = Path(record["uses"][0], STOCK[here.name]), here / "conf"

    def is_rendered(file):
        twin = stock / file.name
        is_stock = conf in file.parents and (
            file.parent != conf or (twin.is_file() and twin.read_bytes() == file.read_bytes())
        )
        return ".claims" not in file.parts and not is_stock

    files = list(filter(is_rendered, map(Path, record["written"])))
    parents = {str(file.parent) for file in files if here.parent in file.parents} - {str(conf)}
    daemons = record["daemons"] if is_started else {}
    return {
        "name": here.name,
        "home": record["uses"][0],
        "java_home": record["uses"][-1],
        "stock": str(stock),
        "conf": str(conf),
        "folders": sorted({*record["folders"], *parents, str(here)}),
        "files": {str(file): file.read_text() for file in files},
        "daemons": [daemon(here, name, spec) for name, spec in daemons.items()],
    }


records = sorted(Path(sys.argv[1]).rglob("deployment.json"))
found = [product(r.parent, sys.argv[2] == "started") for r in records if r.parent.name in STOCK]
json.dump(found, sys.stdout)
