"""Cassandra from its Maven artifact, with cqlsh from PyPI."""

from pathlib import Path

from provision.archives.registry import pypi, shipped
from provision.archives.registry.maven import Artifact, Maven
from provision.progress import Progress

_CQLSH = (
    "cqlsh==6.2.2",
    "cassandra-driver==3.30.1",
    "wcwidth==0.2.13",
    "pyasyncore==1.0.4",  # The driver's pure event loop, which Python 3.12 dropped.
)


def assemble(version: str, bench: Path, progress: Progress) -> Path:
    home = bench / f"apache-cassandra-{version}"
    shipped.lay_out("cassandra", home)

    progress.update("asking pip for cqlsh")
    pypi.vendor(_CQLSH, home / "pylib")

    server = Artifact("org.apache.cassandra", "cassandra-all", version)
    Maven(bench / "project", progress).copy_with_dependencies([server], home / "lib")
    (home / f"lib/cassandra-all-{version}.jar").rename(home / f"lib/{home.name}.jar")
    return home
