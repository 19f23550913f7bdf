"""Who holds which node, and what Kadeploy and KaVLAN may therefore do to it."""

import threading

from . import commands, images, lifecycle, topology
from .control import RefusedError
from .nodes import Rack
from .oar import Job, Oar
from .topology import DEFAULT, Network, Node

# Kadeploy's error numbers.
BAD_NODE_LIST = 2
NO_RIGHTS = 6
BAD_ENVIRONMENT = 7
BAD_VLAN = 9

_PUBLIC_IMAGES_OWNER = "deploy"


class Operations:
    def __init__(self, rack: Rack, oar: Oar) -> None:
        self._rack = rack
        self._oar = oar
        self._lock = threading.Lock()
        self._running: dict[int, Job] = {}
        self._failures_left: dict[Node, float] = {}
        self._deployments: list[dict] = []

    # Called by OAR.

    def prologue(self, job_id: int) -> None:
        with self._lock:
            job = self._oar.find(job_id)
            if job is None:
                return
            # OAR skips the epilogue of a job that fails while it is being launched.
            for earlier in list(self._running.values()):
                if {*earlier.nodes, *earlier.vlans} & {*job.nodes, *job.vlans}:
                    self._take_back(earlier.id)
            self._running[job.id] = job
            commands.in_parallel(lambda node: self._rack.admit(node, job.owner), job.nodes)

    def epilogue(self, job_id: int) -> None:
        with self._lock:
            self._take_back(job_id)

    def _take_back(self, job_id: int) -> None:
        if job := self._running.pop(job_id, None):
            commands.in_parallel(self._rack.restore, job.nodes)

    # Called by the stand-ins.

    def deploy(
        self, user: str, names: list[str], image: str, owner: str | None, vlan: str | None, key: str
    ) -> dict:
        def check() -> tuple[list[Node], Network]:
            nodes = self._deployable_nodes(user, names)
            if image not in images.DEPLOYABLE or owner not in (None, _PUBLIC_IMAGES_OWNER):
                raise RefusedError(f"The environment {image} cannot be loaded", BAD_ENVIRONMENT)
            return nodes, self._usable_network(user, vlan or "DEFAULT")

        with self._lock:
            check()
        # Other jobs go on during a build, and this one may end.
        lifecycle.build([images.DEPLOYABLE[image]])
        with self._lock:
            nodes, network = check()
            failed = [node for node in nodes if self._failures_left.get(node, 0) > 0]
            for node in failed:
                self._failures_left[node] -= 1
                self._rack.power_off(node)
            commands.in_parallel(
                lambda node: self._rack.deploy(node, images.DEPLOYABLE[image], network, key),
                [node for node in nodes if node not in failed],
            )
            record = {
                "nodes": [node.fqdn() for node in nodes],
                "image": image,
                "vlan": network.id or None,
                "failed": [node.fqdn() for node in failed],
            }
            self._deployments.append(record)
            return record

    def move(self, user: str, names: list[str], vlan: str) -> None:
        with self._lock:
            nodes = self._deployable_nodes(user, names)
            network = self._usable_network(user, vlan)
            commands.in_parallel(lambda node: self._rack.move(node, network), nodes)

    def describe_job(self, user: str, job_id: int) -> dict:
        job = self._running.get(job_id)
        if job is None or job.owner != user:
            raise RefusedError(f"Job {job_id} is not a running job of {user}", NO_RIGHTS)
        return {
            "nodes": [node.fqdn() for node in job.nodes],
            "vlans": [vlan.id for vlan in job.vlans],
        }

    def _deploy_jobs(self, user: str) -> list[Job]:
        return [job for job in self._running.values() if job.owner == user and job.deploy]

    def _deployable_nodes(self, user: str, names: list[str]) -> list[Node]:
        if unknown := [name for name in names if name not in topology.NODES_BY_FQDN]:
            raise RefusedError(f"Unknown nodes: {', '.join(unknown)}", BAD_NODE_LIST)
        held = {node.fqdn() for job in self._deploy_jobs(user) for node in job.nodes}
        if foreign := [name for name in names if name not in held]:
            message = f"You do not have the deployment rights on {', '.join(foreign)}"
            raise RefusedError(message, NO_RIGHTS)
        return [topology.NODES_BY_FQDN[name] for name in dict.fromkeys(names)]

    def _usable_network(self, user: str, vlan: str) -> Network:
        held = {str(each.id): each for job in self._deploy_jobs(user) for each in job.vlans}
        held["DEFAULT"] = DEFAULT
        if vlan not in held:
            raise RefusedError(f"You do not have the rights on VLAN {vlan}", BAD_VLAN)
        return held[vlan]

    # Called by tests.

    def fail(self, names: list[str], times: int | None) -> None:
        nodes = [find_node(name) for name in names]
        with self._lock:
            self._failures_left |= dict.fromkeys(nodes, float("inf") if times is None else times)

    def reboot(self, names: list[str]) -> None:
        nodes = dict.fromkeys(find_node(name) for name in names)
        with self._lock:
            if wiped := [node.name for node in nodes if node not in self._rack.machines]:
                raise RefusedError(f"nothing to boot on {', '.join(wiped)}", BAD_NODE_LIST)
            commands.in_parallel(self._rack.reboot, nodes)

    def clear_failures(self) -> None:
        with self._lock:
            self._failures_left.clear()

    def deployments(self) -> list[dict]:
        return list(self._deployments)

    def reset(self) -> None:
        self._oar.delete_all_jobs()
        with self._lock:
            for job_id in list(self._running):
                self._take_back(job_id)
            crashed = [node for node in topology.NODES if not self._rack.is_on(node)]
            commands.in_parallel(self._rack.restore, crashed)
            self._failures_left.clear()
            self._deployments.clear()
        self._oar.revive_resources()


def find_node(name: str) -> Node:
    """By any of its names: short or full, plain or in a VLAN."""
    full_name = f"{name.removesuffix(f'.{topology.DOMAIN}')}.{topology.DOMAIN}"
    for node in topology.NODES:
        if any(node.fqdn(network) == full_name for network in topology.NETWORKS):
            return node
    raise RefusedError(f"there is no node {name}", BAD_NODE_LIST)
