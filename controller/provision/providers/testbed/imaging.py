"""Get an image onto a job's nodes, without wiping one that holds it already."""

import time
from dataclasses import dataclass, replace

from provision.errors import ProvisionError
from provision.nodes import Host
from provision.providers.base import Order, Reservation
from provision.providers.testbed import kadeploy
from provision.remote.shell import Shell, UnreachableError, in_parallel

ATTEMPTS = 3
# From Kadeploy's word that a node is up until SSH answers under its new name.
BOOT_SECONDS = 120
_STAMP = "/etc/provision-image"


@dataclass(frozen=True)
class Imaging:
    order: Order
    frontend: Shell
    reservation: Reservation
    image: str
    vlan: int | None

    def lacking(self, hosts: list[Host]) -> list[Host]:
        """A node that we imaged is never wiped again, even if it does not answer just now."""
        unknown = [host for host in hosts if host.name not in self.reservation.imaged]
        stamped = in_parallel(self._is_stamped, unknown)
        return [host for host, holds in zip(unknown, stamped, strict=True) if not holds]

    def run(self, hosts: list[Host]) -> dict[str, str]:
        """Returns why each host that failed every attempt did."""
        imaged = set(self.reservation.imaged) - {host.name for host in hosts}
        failures: dict[str, str] = {}
        for attempt in range(1, ATTEMPTS + 1):
            self._record(imaged)
            self.order.progress.update(f"{len(hosts)} to image, attempt {attempt} of {ATTEMPTS}")
            names = [host.name for host in hosts]
            key = self.frontend.ssh.public_key()
            failures = kadeploy.deploy(self.frontend, names, self.image, key, self.vlan)

            booting = [host for host in hosts if host.name not in failures]
            for host in booting:
                self.frontend.ssh.unpin(host.alias or host.name)
            for host, failure in zip(booting, in_parallel(self._stamp, booting), strict=True):
                if failure:
                    failures[host.name] = failure
            imaged |= set(names) - failures.keys()
            hosts = [host for host in hosts if host.name in failures]
            if not hosts:
                break
        self._record(imaged)
        return failures

    def _record(self, imaged: set[str]) -> None:
        reservation = replace(self.reservation, image=self.image, imaged=tuple(sorted(imaged)))
        self.order.ledger.book(reservation)

    @property
    def _stamp_text(self) -> str:
        # Left on the node, it outlives a loss of our own state.
        return f"{self.reservation.job} {self.image}\n"

    def _is_stamped(self, host: Host) -> bool:
        try:
            found = Shell(self.frontend.ssh, host.route).output('cat "$1"', _STAMP, timeout=60)
        except ProvisionError:
            return False
        return found == self._stamp_text

    def _stamp(self, host: Host) -> str | None:
        shell, deadline = Shell(self.frontend.ssh, host.route), time.monotonic() + BOOT_SECONDS
        while True:
            try:
                shell.output('cat > "$1"', _STAMP, stdin=self._stamp_text, timeout=60)
            except UnreachableError as error:
                if time.monotonic() > deadline:
                    return f"it was imaged, but we {error}"
                time.sleep(1)
            else:
                return None
