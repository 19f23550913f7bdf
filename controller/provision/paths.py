"""Where provision keeps things on the user's machine."""

import os
import tempfile
from pathlib import Path

import platformdirs

from provision.errors import InputError


def home() -> Path:
    """The folder of this user's cluster state."""
    return _chosen("PROVISION_HOME", usual_home())


def usual_home() -> Path:
    return platformdirs.user_state_path("provision")


def spare() -> Path:
    """A lasting folder of this user's, whose path is plain whatever their home is called."""
    folder = Path(f"/var/tmp/provision-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    if folder.lstat().st_uid != os.getuid():
        raise InputError(f"{folder} belongs to another user", hint="Set `provider.base_dir`.")
    return folder


def cache() -> Path:
    """The folder of archives and build tools; all of it can be fetched again."""
    return _chosen("PROVISION_CACHE", platformdirs.user_cache_path("provision"))


def stamp(file: Path) -> str:
    """Changes when the file does, and costs no read."""
    status = file.stat()
    return f"{status.st_size} {status.st_mtime_ns}"


def write_atomically(path: Path, content: str | bytes, *, mode: int = 0o600) -> None:
    """Readers see the old content or the new, also after a crash."""
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with os.fdopen(descriptor, "wb") as file:
            os.fchmod(descriptor, mode)
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(descriptor)
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)


def _chosen(variable: str, default: Path) -> Path:
    return Path(os.environ.get(variable) or default).expanduser().absolute()
