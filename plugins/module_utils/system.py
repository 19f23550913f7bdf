"""The files that a node gets outside its own folder, with root."""

from __future__ import annotations

import hashlib
from pathlib import Path

DEFAULT_BASE_DIR = "/var/lib/provision"
SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
# Made from the lists of hosts beside it, one for each product of each cluster.
FIREWALL = Path("/etc/provision/firewall.nft")
MOST_OPEN_FILES = 1048576
MOST_PROCESSES = 32768
# Seconds between asking a daemon to stop and killing it.
STOP_GRACE = 60


def system_name(base_dir: str) -> str:
    """Begins the names of those files, so that two clusters on one machine keep apart."""
    if base_dir == DEFAULT_BASE_DIR:
        return "provision"
    return f"provision-{hashlib.sha256(base_dir.encode()).hexdigest()[:8]}"


def login_profile(base_dir: str) -> Path:
    return Path("/etc/profile.d", f"{system_name(base_dir)}.sh")


def limits(base_dir: str) -> Path:
    return Path("/etc/security/limits.d", f"{system_name(base_dir)}.conf")


def log_rotation(base_dir: str, product: str) -> Path:
    return Path("/etc/logrotate.d", f"{system_name(base_dir)}-{product}")
