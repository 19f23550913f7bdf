"""Unpacks Debian's essential packages: just enough for a recipe to install them properly."""

import os
from pathlib import Path

from . import commands, mirror

_PACKAGES = ("?essential", "apt", "mawk", "usr-is-merged", "catatonit", "mount")
_KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"


def unpack_essentials(suite: str, root: Path, scratch: Path) -> None:
    """Fill `root` with the packages' files, and its /essential with the packages themselves."""
    packages = root / "essential"
    _download(suite, packages, scratch)
    for merged in ("bin", "sbin", "lib", "lib64"):
        (root / "usr" / merged).mkdir(parents=True)
        (root / merged).symlink_to(f"usr/{merged}")
    extract = 'dpkg-deb --fsys-tarfile "$1" | tar -x --keep-directory-symlink -C "$2"'
    commands.in_parallel(
        lambda package: commands.run("bash", "-o", "pipefail", "-c", extract, "-", package, root),
        packages.glob("*.deb"),
    )


def _download(suite: str, packages: Path, scratch: Path) -> None:
    """Use the host's apt and its network settings, but none of its state or hooks."""
    for folder in (packages / "partial", scratch / "lists" / "partial", scratch / "empty"):
        folder.mkdir(parents=True)
    (scratch / "status").touch()
    (scratch / "sources.list").write_text(
        f"deb [signed-by={_KEYRING} target=Packages] {mirror.upstream()} {suite} main\n"
    )
    settings = {
        "Dir::Etc::Parts": scratch / "empty",
        "Dir::Etc::Main": "/dev/null",
        "Dir::Etc::SourceList": scratch / "sources.list",
        "Dir::Etc::SourceParts": scratch / "empty",
        "Dir::Etc::Preferences": "/dev/null",
        "Dir::Etc::PreferencesParts": scratch / "empty",
        "Dir::State": scratch,
        "Dir::State::Status": scratch / "status",
        "Dir::Log": scratch,
        "Dir::Cache": scratch,
        "Dir::Cache::Archives": packages,
        "APT::Sandbox::User": "root",
        "APT::Install-Recommends": "false",
        "Acquire::Retries": "3",
    }
    network = commands.run("apt-config", "dump", "--no-empty", "Acquire::http", "Acquire::https")
    config = scratch / "apt.conf"
    config.write_text(network + "".join(f'{key} "{value}";\n' for key, value in settings.items()))
    env = {**os.environ, "APT_CONFIG": str(config)}
    commands.run("apt-get", "update", "--error-on=any", env=env)
    commands.run("apt-get", "install", "--yes", "--download-only", *_PACKAGES, env=env)
