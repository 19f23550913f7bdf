"""Where provision keeps things on the user's machine."""

import os
from pathlib import Path

import platformdirs


def home() -> Path:
    """The folder of this user's cluster state."""
    return _chosen("PROVISION_HOME", platformdirs.user_state_path("provision"))


def cache() -> Path:
    """The folder of archives and build tools; all of it can be fetched again."""
    return _chosen("PROVISION_CACHE", platformdirs.user_cache_path("provision"))


def _chosen(variable: str, default: Path) -> Path:
    return Path(os.environ.get(variable) or default).expanduser().absolute()
