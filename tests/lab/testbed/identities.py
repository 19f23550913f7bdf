"""SSH keys and home folders, made anew for every run."""

import os
from pathlib import Path

from . import commands, layout, topology
from .machine import Machine

_HOST_KEY = "/etc/ssh/ssh_host_ed25519_key"


def make_key(private: Path) -> str:
    """Return the public half."""
    private.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    commands.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "lab", "-f", private)
    return private.with_suffix(".pub").read_text()


def make_homes(workstation_key: str) -> None:
    """Each account accepts the workstation's key, and a key of its own for use inside."""
    for account, uid in topology.ACCOUNTS.items():
        home = layout.HOMES / account
        own_key = make_key(home / ".ssh" / "id_ed25519")
        (home / ".ssh" / "authorized_keys").write_text(workstation_key + own_key)
        for path in (home, *home.rglob("*")):
            os.chown(path, uid, uid)


def start_sshd(machine: Machine) -> str:
    """Return the host key, which is new on a fresh disk. sshd listens once this returns."""
    machine.run("sh", "-c", '[ -e "$0" ] || ssh-keygen -q -t ed25519 -N "" -f "$0"', _HOST_KEY)
    if machine.systemd:
        machine.start_systemd()
        commands.wait_until(lambda: machine.run("ss", "-Hltn", "sport = 22"), "sshd", timeout=60)
    else:
        machine.script(layout.GUEST / "start-sshd.sh")
    return machine.run("cat", f"{_HOST_KEY}.pub")
