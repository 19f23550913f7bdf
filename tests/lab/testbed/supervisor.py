"""Boots the lab, then answers calls. Process 1 of the lab's pid namespace: its end is the lab's.

It stays on the host's network, from where it fetches packages for the machines.
"""

import functools
import os
import sys
from typing import Any

from . import (
    LabError,
    commands,
    control,
    identities,
    images,
    kernel,
    layout,
    registries,
    topology,
    workstation,
)
from .control import RefusedError
from .machine import Machine
from .mirror import Mirror
from .network import Fabric
from .nodes import Rack
from .oar import Oar
from .operations import BAD_NODE_LIST, NO_RIGHTS, Operations, find_node
from .topology import Host, Network


class Supervisor:
    def __init__(self) -> None:
        identities.make_homes(identities.make_key(workstation.SSH / "id_ed25519"))
        self._fabric = Fabric()
        router = self._fabric.router
        self._services = {topology.ROUTER.name: router}
        Mirror(layout.RUN / "mirror").serve(
            kernel.listen_in(router.network_namespace, topology.MIRROR.address(), 80)
        )
        self._rack = Rack(self._fabric)
        commands.in_parallel(
            lambda boot: boot(),
            [
                self._boot_frontend,
                *(functools.partial(self._boot_gateway, vlan) for vlan in topology.GATEWAYS),
                *(functools.partial(self._rack.restore, node) for node in topology.NODES),
            ],
        )
        self._boot_workstation()
        self._operations = Operations(self._rack, self._oar)

    def _boot(self, host: Host, image: images.Image, shares: dict) -> Machine:
        machine = Machine(host.fqdn(), layout.RUN / host.name, image.layers, shares)
        self._fabric.plug(machine, host)
        self._services[host.name] = machine
        return machine

    def _boot_frontend(self) -> None:
        shares = {"/home": layout.HOMES, str(control.FRONTEND_FOLDER): layout.CONTROL}
        frontend = self._boot(topology.FRONTEND, images.FRONTEND, shares)
        for program in (*(layout.GUEST / "bin").iterdir(), layout.SOURCE / "testbed/control.py"):
            frontend.write(f"/usr/local/bin/{program.name}", program.read_text(), mode="755")
        self._frontend_key = identities.start_sshd(frontend)
        self._oar = Oar(frontend)
        self._oar.start()

    def _boot_gateway(self, vlan: Network) -> None:
        gateway = self._boot(topology.GATEWAYS[vlan], images.OAR_NODE, {"/home": layout.HOMES})
        self._fabric.make_gateway(gateway, vlan)
        identities.start_sshd(gateway)

    def _boot_workstation(self) -> None:
        """Only its network is used: `enter` brings the host's files and processes."""
        machine = self._boot(topology.WORKSTATION, images.DEBIAN12_MIN, {})
        workstation.write_settings(self._frontend_key, registries.relay(machine.network_namespace))

    def init_pid(self, name: str) -> int:
        if service := self._services.get(name.removesuffix(f".{topology.DOMAIN}")):
            return service.pid
        node = find_node(name)
        if not self._rack.is_on(node):
            raise RefusedError(f"{node.name} is powered off", BAD_NODE_LIST)
        return self._rack.machines[node].pid

    def dispatch(self, uid: int, action: str, arguments: dict) -> Any:
        operations = self._operations
        user = next((name for name, id_ in topology.ACCOUNTS.items() if id_ == uid), "root")
        actions = {
            "deploy": functools.partial(operations.deploy, user),
            "move": functools.partial(operations.move, user),
            "describe_job": functools.partial(operations.describe_job, user),
        }
        if user not in topology.ACCOUNTS:
            actions |= {
                "prologue": operations.prologue,
                "epilogue": operations.epilogue,
                "fail": operations.fail,
                "clear_failures": operations.clear_failures,
                "deployments": operations.deployments,
                "reboot": operations.reboot,
                "reset": operations.reset,
                "jobs": self._oar.unfinished_jobs,
                "init_pid": self.init_pid,
            }
        if action not in actions:
            raise RefusedError(f"{user} may not ask for {action}", NO_RIGHTS)
        return actions[action](**arguments)


def main() -> None:
    os.umask(0o022)
    layout.CONTROL.mkdir()
    try:
        supervisor = Supervisor()
    except LabError as error:
        sys.exit(f"lab: {error}")
    server = control.make_server(layout.CONTROL, supervisor.dispatch)
    print("ready", flush=True)
    server.serve_forever()


if __name__ == "__main__":
    main()
