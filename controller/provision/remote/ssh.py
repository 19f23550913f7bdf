"""OpenSSH, with the user's configuration under a few settings of the cluster's own."""

import os
import pwd
import re
import shlex
import shutil
import subprocess
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from provision.errors import InputError, UnwritableError
from provision.nodes import Route
from provision.paths import write_atomically
from provision.remote.gateways import Gateways

_DESTINATION = re.compile(
    r"(?:(?P<user>\w[\w.@-]*)@)?(?P<host>\w[\w.-]*)(?::(?P<port>\d{1,5}))?", re.ASCII
)


def parse_destination(text: str) -> Route:
    match = _DESTINATION.fullmatch(text)
    if not match or not 0 < int(match["port"] or 22) < 65536:
        raise ValueError(f"{text!r} should be HOST, USER@HOST or USER@HOST:PORT")
    return Route(match["host"], match["user"], int(match["port"]) if match["port"] else None)


@dataclass(frozen=True)
class Ssh:
    folder: Path
    key: Path | None = None
    # The host whose identities count as the user's usual ones.
    entrance: str = "localhost"
    _gateways: Gateways = field(default_factory=Gateways, compare=False)

    def command(self, route: Route) -> list[str]:
        _ = self._written_config
        if route.via:
            self._gateways.connect(route.via, self.command(route.via))
        return self._command(route)

    def share(self, route: Route) -> None:
        """Have later commands to a machine use one connection, as those through a gateway do."""
        self._gateways.connect(route, self.command(route))

    def close(self) -> None:
        self._gateways.close()

    def options(self, route: Route) -> list[str]:
        """All but the destination, which Ansible adds by itself."""
        self.admit(route)
        options = ["-F", str(self._config)]
        if route.transient:
            options += ["-o", f"UserKnownHostsFile={_quote(self._pins)}"]
            options += ["-o", "GlobalKnownHostsFile=/dev/null", "-o", f"HostKeyAlias={route.pin}"]
        if route.via:
            # ProxyJump would do, but it passes our -F to a shell without quotes.
            *hop, host = self._command(route.via)
            proxy = shlex.join(hop).replace("%", "%%")
            options += ["-o", f"ProxyCommand={proxy} -W %h:%p {host}"]
        return options

    def admit(self, route: Route) -> None:
        """Raises if the machine is no longer ours. Every connection asks, as does the inventory."""

    def unpin(self, route: Route) -> None:
        if self._pins.exists():
            subprocess.run(["ssh-keygen", "-f", self._pins, "-R", route.pin], capture_output=True)

    def public_key(self) -> str:
        """The public half of `key`, or else of the identity that SSH would offer first."""
        for private in [self.key] if self.key else _identities(self.entrance):
            public = Path(f"{private}.pub")
            if public.is_file():
                return public.read_text().strip()
            if derived := _output("ssh-keygen", "-y", "-P", "", "-f", str(private)):
                return derived.strip()
        if not self.key and (in_agent := _output("ssh-add", "-L")):
            return in_agent.strip()
        raise InputError(
            f"cannot read the public half of {self.key}"
            if self.key
            else "imaging installs your public SSH key on the nodes, but you have none",
            hint="Make one with `ssh-keygen`, or name a private key in `provider.key`.",
        )

    def _command(self, route: Route) -> list[str]:
        user = ["-l", route.user] if route.user else []
        port = ["-p", str(route.port)] if route.port else []
        shared = self._gateways.options(route)
        return ["ssh", *self.options(route), *shared, *user, *port, route.host]

    @property
    def _config(self) -> Path:
        return self.folder / "ssh_config"

    @property
    def _pins(self) -> Path:
        return self.folder / "known_hosts"

    @cached_property
    def _written_config(self) -> Path:
        """Written on first use, so that planning leaves no file."""
        # SSH itself goes by the account's home, whatever $HOME says.
        own = Path(pwd.getpwuid(os.getuid()).pw_dir, ".ssh")
        # Naming one identity switches the usual ones off, and a gateway may need those.
        identities = [*filter(None, [self.key]), *_identities(self.entrance)]
        lines = [
            "BatchMode yes",
            "StrictHostKeyChecking accept-new",
            f"UserKnownHostsFile {_quote(self._pins)} {_quote(own / 'known_hosts')}",
            "UpdateHostKeys no",
            "CheckHostIP no",
            "HashKnownHosts no",
            "NoHostAuthenticationForLocalhost no",
            # Root on a node could use any of these in the user's name.
            "ForwardAgent no",
            "ForwardX11 no",
            "GSSAPIDelegateCredentials no",
            "RemoteCommand none",
            "RequestTTY no",
            "LogLevel ERROR",
            *(f"IdentityFile {_quote(identity)}" for identity in identities),
            f"Include {_quote(own / 'config')}",
            "Include /etc/ssh/ssh_config",
            # Processors do AES in hardware, and archives are large.
            "Ciphers ^aes128-gcm@openssh.com",
            "ConnectTimeout 20",
            "ServerAliveInterval 15",
        ]
        try:
            write_atomically(self._config, "\n".join(lines) + "\n")
        except OSError as error:
            # On a full disk, the last one lets `down` free the job.
            if not self._config.exists():
                raise UnwritableError(self._config, error) from error
        return self._config


def _identities(destination: str) -> list[Path]:
    listed = re.findall(r"^identityfile (.+)$", _output("ssh", "-G", destination), re.MULTILINE)
    home = pwd.getpwuid(os.getuid()).pw_dir
    paths = [Path(re.sub(r"^(~|%d)(?=/)", lambda _: home, name)) for name in listed]
    return [path for path in paths if path.is_file()]


def _output(*command: str) -> str:
    if not shutil.which(command[0]):
        raise InputError(
            f"there is no `{command[0]}` on the PATH", hint="Install OpenSSH's client."
        )
    done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    return "" if done.returncode else done.stdout


def _quote(path: Path) -> str:
    return '"' + re.sub(r'(["\\])', r"\\\1", str(path)).replace("%", "%%") + '"'
