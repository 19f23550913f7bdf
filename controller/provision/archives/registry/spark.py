"""Spark from the pyspark sdist, which holds its jars and its own launchers."""

import tarfile
from pathlib import Path

from provision.archives.registry import pypi, shipped
from provision.progress import Progress

_LAYOUT = {
    "deps/bin": "bin",
    "deps/sbin": "sbin",
    "deps/jars": "jars",
    "deps/data": "data",
    "deps/licenses": "licenses",
    "deps/examples": "examples/src/main/python",
    "lib": "python/lib",
    "pyspark": "python/pyspark",
    "LICENSE": "LICENSE",
    "NOTICE": "NOTICE",
}


def assemble(version: str, bench: Path, progress: Progress) -> Path:
    sdist = pypi.download_sdist("pyspark", version, bench / "download", progress)
    progress.update(f"unpacking {sdist.name}")
    home = bench / f"spark-{version}-bin-hadoop3"
    with tarfile.open(sdist, "r|*", bufsize=1 << 16) as tar:
        tar.extractall(home, filter=_relocate)
    shipped.lay_out("spark", home)
    for launcher in (*home.glob("bin/*"), *home.glob("sbin/*")):
        launcher.chmod(0o755)
    # The launchers take a home without this file for a source tree.
    (home / "RELEASE").write_text(f"Spark {version} assembled from {sdist.name}\n")
    return home


def _relocate(member: tarfile.TarInfo, home: str) -> tarfile.TarInfo | None:
    name = member.name.partition("/")[2]
    for old, new in _LAYOUT.items():
        if name == old or name.startswith(f"{old}/"):
            return tarfile.data_filter(member.replace(name=new + name.removeprefix(old)), home)
    return None
