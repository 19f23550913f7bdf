"""Get an image onto a job's nodes, without wiping one that holds it already."""

import time
from collections import ChainMap
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import compress

from provision.errors import ProvisionError
from provision.nodes import Host
from provision.placement import Resources, assign
from provision.providers.base import Order, Reservation
from provision.providers.testbed.jobs import SiteName, Sites
from provision.remote.shell import Shell, UnreachableError, in_parallel
from provision.remote.ssh import Ssh

ATTEMPTS = 3
# From Kadeploy's word that a node is up until SSH answers under its new name.
BOOT_SECONDS = 120
_STAMP = "/etc/provision-image"


@dataclass
class Imaging:
    order: Order
    resources: Resources
    sites: Sites
    ssh: Ssh
    reservation: Reservation
    image: str
    vlan: int | None
    # When the job started.
    since: datetime

    def all(self, hosts: list[Host]) -> dict[str, str]:
        """Image the hosts, and return why each of those that failed did."""
        self.reservation = replace(self.reservation, adopted=False)
        return self._deploy(hosts, imaged=set(), attempts=ATTEMPTS)

    def rest(self, hosts: list[Host]) -> dict[str, str]:
        """Likewise, sparing a node that we imaged even if it does not answer just now."""
        imaged = set(self.reservation.imaged)
        unknown = [host for host in hosts if host.name not in imaged]
        imaged |= {host.name for host in compress(unknown, in_parallel(self._is_stamped, unknown))}
        self._record(imaged)
        lacking = [host for host in hosts if host.name not in imaged]
        if self.reservation.adopted or self._were_imaged_elsewhere(lacking):
            reason = "we cannot tell what it holds; `--force-deploy` images all the nodes"
            return {host.name: reason for host in lacking}
        ready = [host for host in hosts if host.name in imaged]
        if not assign(self.resources, ready, strict=True).shortfalls:
            return {host.name: "it is not imaged, and not needed" for host in lacking}
        # These have failed before, and each attempt takes minutes.
        return self._deploy(lacking, imaged, attempts=1 if imaged else ATTEMPTS) if lacking else {}

    def _were_imaged_elsewhere(self, hosts: list[Host]) -> bool:
        """Such a node has another key, so its stamp is out of our sight."""
        if not hosts or self.reservation.imaging_began:
            return False
        return any(
            site.deployed_since(self.since) & {host.name for host in hosts}
            for site in self.sites.values()
        )

    def _deploy(self, hosts: list[Host], imaged: set[str], attempts: int) -> dict[str, str]:
        self.reservation = replace(self.reservation, imaging_began=True)
        self._record(imaged)
        failures: dict[str, str] = {}
        with self.order.progress.phase(f"Imaging with {self.image}"):
            for attempt in range(1, attempts + 1):
                self.order.progress.update(
                    f"{len(hosts)} to image, attempt {attempt} of {attempts}"
                )
                failures = self._attempt(hosts)
                imaged |= {host.name for host in hosts} - failures.keys()
                self._record(imaged)
                if not (hosts := [host for host in hosts if host.name in failures]):
                    break
        return failures

    def _attempt(self, hosts: list[Host]) -> dict[str, str]:
        key = self.ssh.public_key()

        def deploy(site: SiteName) -> dict[str, str]:
            names = [host.name for host in hosts if host.site == site]
            return self.sites[site].deploy(names, self.image, key, self.vlan)

        failures = dict(ChainMap(*in_parallel(deploy, {host.site for host in hosts})))
        booting = [host for host in hosts if host.name not in failures]
        for host in booting:
            self.ssh.unpin(host.alias or host.name)
        silent = zip(booting, in_parallel(self._stamp, booting), strict=True)
        return failures | {host.name: reason for host, reason in silent if reason}

    def _record(self, imaged: set[str]) -> None:
        names = tuple(sorted(imaged))
        self.order.ledger.book(replace(self.reservation, image=self.image, imaged=names))

    @property
    def _stamp_text(self) -> str:
        # Left on the node, it outlives a loss of our own state.
        return f"{self.reservation.job} {self.image}\n"

    def _is_stamped(self, host: Host) -> bool:
        try:
            found = Shell(self.ssh, host.route).output('cat "$1"', _STAMP, timeout=60)
        except ProvisionError:
            return False
        return found == self._stamp_text

    def _stamp(self, host: Host) -> str | None:
        shell, deadline = Shell(self.ssh, host.route), time.monotonic() + BOOT_SECONDS
        while True:
            try:
                shell.output('cat > "$1"', _STAMP, stdin=self._stamp_text, timeout=60)
            except UnreachableError as error:
                if time.monotonic() > deadline:
                    return f"it was imaged, but we {error}"
                time.sleep(1)
            else:
                return None
