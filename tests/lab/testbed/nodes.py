"""A node's life: booted into an image, moved between networks, powered off."""

import itertools

from . import identities, images, layout
from .images import Image
from .machine import Machine
from .network import Fabric
from .topology import DEFAULT, Network, Node


class Rack:
    def __init__(self, fabric: Fabric) -> None:
        self.machines: dict[Node, Machine] = {}
        self._fabric = fabric
        self._boots = itertools.count(1)

    def restore(self, node: Node) -> None:
        """Boot a fresh standard environment on the default network."""
        machine = self._boot(node, images.STANDARD, DEFAULT, {"/home": layout.HOMES})
        identities.start_sshd(machine)

    def deploy(self, node: Node, image: Image, network: Network, root_keys: str) -> None:
        machine = self._boot(node, image, network, {})
        machine.run("mkdir", "-p", "-m", "700", "/root/.ssh")
        machine.write("/root/.ssh/authorized_keys", root_keys, mode="600")
        identities.start_sshd(machine)

    def admit(self, node: Node, account: str) -> None:
        """Let an account log in to the standard environment, until the node's next boot."""
        machine = self.machines[node]
        machine.run("mkdir", "-p", "/run/job-keys")
        keys = f"/home/{account}/.ssh/authorized_keys"
        machine.run("ln", "-sf", keys, f"/run/job-keys/{account}")

    def move(self, node: Node, network: Network) -> None:
        if self.is_on(node):
            self._fabric.move(self.machines[node], node, network)

    def is_on(self, node: Node) -> bool:
        return node in self.machines and self.machines[node].alive

    def power_off(self, node: Node) -> None:
        if machine := self.machines.pop(node, None):
            self._fabric.unplug(node)
            machine.destroy()

    def _boot(self, node: Node, image: Image, network: Network, shares: dict) -> Machine:
        self.power_off(node)
        folder = layout.RUN / "nodes" / f"{node.name}.{next(self._boots)}"
        machine = self.machines[node] = Machine(node.fqdn(network), folder, image.layers, shares)
        self._fabric.plug(machine, node, network)
        return machine
