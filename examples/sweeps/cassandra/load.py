"""Write at QUORUM for so many seconds, with the official driver that comes with cqlsh."""

import os
import random
import sys
import time
from pathlib import Path

home = Path(os.environ["CASSANDRA_HOME"])
zipped = [*home.glob("lib/*.zip")]
inside = [f"{each}/{each.stem.replace('-internal-only', '')}" for each in zipped]
sys.path += map(str, [home / "pylib", *zipped, *inside])

from cassandra import ConsistencyLevel, DriverException  # noqa: E402
from cassandra.auth import PlainTextAuthProvider  # noqa: E402
from cassandra.cluster import Cluster, NoHostAvailable  # noqa: E402

hosts, port, *login = (
    os.environ[f"PROVISION_CASSANDRA_{name}"] for name in ("HOSTS", "PORT", "USERNAME", "PASSWORD")
)
with Cluster(hosts.split(","), int(port), auth_provider=PlainTextAuthProvider(*login)) as ring:
    session = ring.connect("load")
    insert = session.prepare("INSERT INTO rows (id, body) VALUES (?, ?)")
    insert.consistency_level = ConsistencyLevel.QUORUM
    began, writes, errors = time.monotonic(), [], 0
    while (now := time.monotonic()) < began + float(sys.argv[1]):
        try:
            session.execute(insert, [random.getrandbits(63), "x" * 100])
            writes.append((now - began, (time.monotonic() - now) * 1000))
        except (DriverException, NoHostAvailable):
            errors += 1

Path("latencies.csv").write_text("s,ms\n" + "".join(f"{s:.3f},{ms:.2f}\n" for s, ms in writes))
print(f"{len(writes)} writes, {errors} errors, worst {max(ms for _, ms in writes):.1f} ms")
