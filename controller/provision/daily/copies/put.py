"""From this machine to the cluster."""

from collections.abc import Sequence
from pathlib import Path

from provision.daily.copies.places import Copied, parse
from provision.daily.copies.to_hdfs import to_hdfs
from provision.daily.copies.to_nodes import to_nodes
from provision.daily.copies.upload import Upload
from provision.tenancy import Tenancy


def put(
    tenancy: Tenancy, sources: Sequence[Path], destination: str, *, force: bool, user: str | None
) -> Copied:
    place, bench = parse(tenancy.state, destination, user), tenancy.bench("hadoop")
    upload = Upload.of(sources, place.path, force)
    with tenancy.progress.phase(f"Copying to {destination}"):
        paths = (
            to_nodes(bench, upload, place.nodes, user) if place.nodes else to_hdfs(bench, upload)
        )
    return Copied.of(upload.pieces, paths)
