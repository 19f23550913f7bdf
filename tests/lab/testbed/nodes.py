"""A node's life: booted into an image, moved between networks, rebooted, powered off."""

import itertools
from dataclasses import dataclass, field
from pathlib import Path

from . import identities, images, layout
from .images import Image
from .machine import Machine
from .network import Fabric
from .topology import DEFAULT, Network, Node


@dataclass
class _Setup:
    """What a node keeps across a reboot."""

    folder: Path
    image: Image
    network: Network
    accounts: set[str] = field(default_factory=set)


class Rack:
    def __init__(self, fabric: Fabric) -> None:
        self.machines: dict[Node, Machine] = {}
        self._setups: dict[Node, _Setup] = {}
        self._fabric = fabric
        self._disks = itertools.count(1)

    def restore(self, node: Node) -> None:
        """Boot a fresh standard environment on the default network."""
        identities.start_sshd(self._install(node, images.STANDARD, DEFAULT))

    def deploy(self, node: Node, image: Image, network: Network, root_keys: str) -> None:
        machine = self._install(node, image, network)
        machine.run("mkdir", "-p", "-m", "700", "/root/.ssh")
        machine.write("/root/.ssh/authorized_keys", root_keys, mode="600")
        identities.start_sshd(machine)
        if image.systemd:
            machine.run("timeout", "60", "systemctl", "is-system-running", "--wait")

    def reboot(self, node: Node) -> None:
        self._fabric.unplug(node)
        self.machines[node].halt()
        machine = self._boot(node)
        for account in self._setups[node].accounts:
            self.admit(node, account)
        identities.start_sshd(machine)

    def admit(self, node: Node, account: str) -> None:
        """Let an account log in to the standard environment, until the node is wiped."""
        self._setups[node].accounts.add(account)
        machine = self.machines[node]
        machine.run("mkdir", "-p", "/run/job-keys")
        keys = f"/home/{account}/.ssh/authorized_keys"
        machine.run("ln", "-sf", keys, f"/run/job-keys/{account}")

    def move(self, node: Node, network: Network) -> None:
        if node in self._setups:
            self._setups[node].network = network
        if self.is_on(node):
            self._fabric.move(self.machines[node], node, network)

    def is_on(self, node: Node) -> bool:
        return node in self.machines and self.machines[node].alive

    def power_off(self, node: Node) -> None:
        if machine := self.machines.pop(node, None):
            self._fabric.unplug(node)
            machine.destroy()

    def _install(self, node: Node, image: Image, network: Network) -> Machine:
        self.power_off(node)
        folder = layout.RUN / "nodes" / f"{node.name}.{next(self._disks)}"
        self._setups[node] = _Setup(folder, image, network)
        return self._boot(node)

    def _boot(self, node: Node) -> Machine:
        setup = self._setups[node]
        image, network = setup.image, setup.network
        shares = {"/home": layout.HOMES} if image == images.STANDARD else {}
        machine = Machine(node.fqdn(network), setup.folder, image.layers, shares, image.systemd)
        self.machines[node] = machine
        self._fabric.plug(machine, node, network)
        return machine
