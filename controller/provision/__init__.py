"""Reserve testbed nodes and install Hadoop, Spark and Cassandra on them."""

from typing import TYPE_CHECKING, Any

from provision.errors import InputError, ProvisionError, ShortfallError
from provision.progress import Progress

if TYPE_CHECKING:
    from provision.cluster import Cluster

__all__ = ["Cluster", "InputError", "Progress", "ProvisionError", "ShortfallError"]


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that `--help` and completion stay quick.
    if name == "Cluster":
        from provision.cluster import Cluster

        return Cluster
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
