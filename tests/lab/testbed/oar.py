"""The real OAR on the frontend: starting it, and reading its jobs."""

import json
import os
from dataclasses import dataclass

from . import commands, topology
from .machine import Machine
from .topology import Network, Node

_JOBS = """
    SELECT job_id AS id, job_name AS name, job_user AS owner, state,
        ARRAY(SELECT type FROM job_types WHERE job_id = jobs.job_id) AS types,
        ARRAY(SELECT host FROM assigned_resources JOIN resources USING (resource_id)
              WHERE moldable_job_id = assigned_moldable_job AND host IS NOT NULL
              ORDER BY resource_id) AS nodes,
        ARRAY(SELECT vlan::int FROM assigned_resources JOIN resources USING (resource_id)
              WHERE moldable_job_id = assigned_moldable_job AND vlan IS NOT NULL
              ORDER BY resource_id) AS vlans
    FROM jobs WHERE state NOT IN ('Terminated', 'Error') ORDER BY job_id
"""


@dataclass(frozen=True)
class Job:
    id: int
    owner: str
    deploy: bool
    nodes: list[Node]
    vlans: list[Network]


class Oar:
    def __init__(self, frontend: Machine) -> None:
        self._frontend = frontend

    def start(self) -> None:
        self._frontend.run("sh", "-c", "service postgresql start > /dev/null")
        self._add_resources()
        self._frontend.run("sh", "-c", "service oar-server start > /var/log/oar-server.log 2>&1")
        commands.wait_until(
            lambda: self._frontend.run("ss", "-Hltn", "sport = 6666"), "OAR's server to listen"
        )

    def unfinished_jobs(self) -> list[dict]:
        return json.loads(self._sql(f"SELECT coalesce(json_agg(job), '[]') FROM ({_JOBS}) job"))

    def find(self, job_id: int) -> Job | None:
        for job in self.unfinished_jobs():
            if job["id"] == job_id:
                nodes = [topology.NODES_BY_FQDN[name] for name in job["nodes"]]
                vlans = [topology.VLANS[vlan] for vlan in job["vlans"]]
                return Job(job_id, job["owner"], "deploy" in job["types"], nodes, vlans)
        return None

    def delete_all_jobs(self) -> None:
        deleted: set[int] = set()

        def none_left() -> bool:
            # OAR resubmits some jobs as they end, so look for new ones each time.
            jobs = {job["id"] for job in self.unfinished_jobs()}
            if new := jobs - deleted:
                # oardel also fails for a job that is already on its way out.
                self._frontend.run("sh", "-c", 'oardel "$@" || true', "oardel", *new)
                deleted.update(new)
            return not jobs

        commands.wait_until(none_left, "OAR's jobs to end")

    def revive_resources(self) -> None:
        if self._sql("SELECT 1 FROM resources WHERE state != 'Alive'").strip():
            self._frontend.run("oarnodesetting", "--state", "Alive", "--sql", "state != 'Alive'")

    def _add_resources(self) -> None:
        """By SQL, as oarnodesetting takes over a second for each."""
        memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2**20
        rows = [
            f"('default', '{node.fqdn()}', '{node.fqdn()}', '{node.cluster}', '{node.switch}',"
            f" {memory}, NULL, 'YES', 1)"
            for node in topology.NODES
        ] + [
            f"('{vlan.kind}', '', NULL, NULL, NULL, NULL, '{vlan.id}', 'YES', 1)"
            for vlan in topology.VLANS.values()
        ]
        columns = "type, network_address, host, cluster, switch, memnode, vlan, deploy, state_num"
        self._sql(f"INSERT INTO resources ({columns}) VALUES {', '.join(rows)}")

    def _sql(self, statement: str) -> str:
        return self._frontend.run("psql", "-XqAt", "--username=oar", "--command", statement)
