"""Hadoop: HDFS, YARN and the MapReduce job history."""

import re
import secrets
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from provision.common.collection import SYNTAXES, hadoop_sizing
from provision.errors import ProvisionError
from provision.nodes import Node
from provision.remote.agent import hdfs_data, queries
from provision.services.archive_service import ArchiveService
from provision.services.base import Gauge, Log, NodeRoles, switches
from provision.services.hadoop import applications, resizing
from provision.services.jobs import (
    Application,
    Launch,
    StagedJob,
    YarnTracker,
    has_yarn,
    job_record,
    without_yarn,
    yarn_reports,
)
from provision.services.service_nodes import QUICK_START, ServiceNodes

_MAX_COLLECTED = 20
SWEEP_FOLDER = "/provision-sweep"
_JOB, _APPLICATION = r"job_\d+_\d+", r"(application_\d+_\d+|app-\d+-\d+|local-\d+)"
# The files that the daemons and sweeps write. Any other file is the user's, also in these folders.
NOT_THE_USERS = "|".join(
    [
        rf"/history/mapreduce/(incoming/[^/]+|done(/\d+){{4}})/{_JOB}"
        r"(-[^/]+\.jhist|_conf\.xml|\.summary)(_tmp)?$",
        rf"/history/spark/(eventlog_v2_{_APPLICATION}[_\d]*/(events_\d+|appstatus)_)?{_APPLICATION}"
        r"[_\d]*(\.(lz4|lzf|snappy|zstd))?(\.compact)?(\.inprogress)?$",
        rf"/tmp/logs/[^/]+/(bucket-)?logs[^/]*(/\d+)?/{_APPLICATION}/[^/]+_\d+(_\d+)?(\.tmp)?$",
        rf"/user/[^/]+/(\.staging/{_JOB}|\.sparkStaging/{_APPLICATION})/",
        rf"{SWEEP_FOLDER}/(input|output)(/|$)",
    ]
)
_HISTORIES = {
    "mapreduce": "mapreduce.jobhistory.done-dir",
    "mapreduce-incoming": "mapreduce.jobhistory.intermediate-done-dir",
}
_WORDCOUNT = """
exec hadoop jar "$HADOOP_HOME"/share/hadoop/mapreduce/hadoop-mapreduce-examples-*.jar wordcount \
  -Dmapreduce.job.reduces=1 "$@"
"""


class Hadoop(ArchiveService):
    name = "hadoop"
    job_suffixes = (".jar",)
    job_package = b"org/apache/hadoop/"
    application_id = r"(application|job)_\d+_\d+"
    application_mention = r"_\d{10,}_\d+"
    sweep_variables = ("hdfs_url", "namenode_web", "resourcemanager_web")

    master: NodeRoles = ("master",)
    """The node role whose first node runs the NameNode and the ResourceManager."""
    workers: NodeRoles = ("worker",)
    """The node roles that run DataNodes and NodeManagers."""
    yarn: bool = True
    """Whether YARN runs. `false` gives HDFS alone, and leaves the memory to the other services."""

    @property
    def histories(self) -> Mapping[str, str]:
        return _HISTORIES if self.yarn else {}

    @property
    def available_sweep_variables(self) -> Sequence[str]:
        return [name for name in self.sweep_variables if self.yarn or name != "resourcemanager_web"]

    def variables(self, cluster_name: str) -> dict[str, Any]:
        return {**super().variables(cluster_name), "secure": self.secure, "yarn": self.yarn}

    def exposure(self) -> str | None:
        return None if self.secure else "use HDFS and run jobs on YARN"

    def node_variables(self, nodes: Sequence[Node]) -> dict[str, dict[str, Any]]:
        return switches(nodes)

    def check(self, nodes: ServiceNodes) -> str:
        run = partial(nodes.run, nodes.master, env=QUICK_START)
        word = secrets.token_hex(8)
        folder, text = f"/tmp/provision-check-{word}", f"{word} and {word}\n"
        paths, wanted, log = [f"{folder}.txt"], [text.strip()], ""
        try:
            run("hdfs", "dfs", "-put", "-", f"{folder}.txt", stdin=text)
            if self.yarn:
                _, log = run("sh", "-c", _WORDCOUNT, "sh", f"{folder}.txt", folder)
                paths.append(f"{folder}/part-*")
                wanted += [f"{word}\t2", "and\t1"]
            read, _ = run("hdfs", "dfs", "-cat", *paths)
        finally:
            with suppress(ProvisionError):
                run("hdfs", "dfs", "-rm", "-r", "-f", "-skipTrash", f"{folder}*")

        if sorted(read.splitlines()) != sorted(wanted):
            raise ProvisionError(f"HDFS gave back the wrong text or word counts:\n{read}")
        if not self.yarn:
            return "a file went through HDFS"
        # Only YARN gives out these ids. MapReduce's local runner would pass everything above.
        application = re.search(r"\bapplication_\d+_\d+", log)
        if not application:
            raise ProvisionError(
                "the MapReduce job did not run on YARN",
                hint="See `mapreduce.framework.name` in the file's `config`.",
            )
        return f"a file went through HDFS, and MapReduce counted it on YARN ({application[0]})"

    def usage(self, nodes: ServiceNodes) -> dict[str, Gauge]:
        query = "/jmx?qry=Hadoop:service=NameNode,name=FSNamesystemState"
        [hdfs] = nodes.get_json("namenode_web", query)["beans"]
        # This leaves out the space that other files take on the disks.
        space = hdfs["CapacityUsed"] + hdfs["CapacityRemaining"]
        found = {"hdfs_space": Gauge(hdfs["CapacityUsed"], space, "bytes")}
        if not self.yarn:
            return found
        yarn = nodes.get_json("resourcemanager_web", "/ws/v1/cluster/metrics")["clusterMetrics"]
        return found | {
            "yarn_cores": Gauge(yarn["allocatedVirtualCores"], yarn["totalVirtualCores"], "cores"),
            "yarn_memory": Gauge(yarn["allocatedMB"] << 20, yarn["totalMB"] << 20, "bytes"),
        }

    def defaults(self, nodes: ServiceNodes, node: Node) -> dict[str, dict[str, str]]:
        files = {
            f"{part}-default.xml": f"{part}-site" for part in ("core", "hdfs", "yarn", "mapred")
        }
        found = nodes.call_for_service(
            node, queries.resources, jars="share/hadoop/*/*.jar", names=[*files]
        )
        return {files[name]: SYNTAXES["xml"].read(text) for name, text in found.items()}

    def launch(self, nodes: ServiceNodes, job: StagedJob) -> Launch:
        if not self.yarn:
            raise without_yarn("run a MapReduce job")
        conf = {self.current_name(key): value for key, value in job.conf.items()}
        if any(map(hadoop_sizing.TASK_KEYS.fullmatch, conf)) and (record := job_record(nodes)):
            job = replace(job, conf={**hadoop_sizing.for_job(record, conf), **job.conf})
        return applications.launch(nodes, job)

    def applications_since(self, nodes: ServiceNodes, moment: float) -> list[Application]:
        tracker = YarnTracker(nodes, f"startedTimeBegin={int(moment * 1000)}")
        return tracker.applications() if self.yarn else []

    def end_applications(self, nodes: ServiceNodes, ids: Sequence[str]) -> None:
        YarnTracker(nodes, "").kill(ids)

    def sweep_values(self, nodes: ServiceNodes, secret: str) -> dict[str, str]:
        found = nodes.endpoints()
        return {name: found[name.removesuffix("_url")] for name in self.available_sweep_variables}

    def describe_user_data(self, nodes: ServiceNodes) -> str | None:
        file = nodes.agent(nodes.master).call_if_python(hdfs_data.first_file, NOT_THE_USERS)
        return file and f"files in HDFS, such as {file}"

    def application_logs(self, nodes: ServiceNodes, application: str) -> str | list[Log]:
        if not self.yarn:
            raise without_yarn(f"fetch the logs of {application}")
        return applications.logs(nodes, application.replace("job_", "application_"))

    def applications_to_collect(self, nodes: ServiceNodes) -> list[str]:
        # Only the latest, as fetching an application's logs starts a JVM.
        reports = yarn_reports(nodes) if self.yarn else []
        return [each["id"] for each in reports[-_MAX_COLLECTED:]]

    def require_room(self, nodes: ServiceNodes, staying: Sequence[Node]) -> None:
        chosen = str((self.config.get("hdfs-site") or {}).get("dfs.replication"))
        resizing.require_room(nodes, len(staying), int(chosen) if chosen.isdecimal() else 1)

    def has_left(self, nodes: ServiceNodes, node: Node, staying: Sequence[Node]) -> bool:
        return resizing.is_unused(nodes, node)

    def decommission(
        self, nodes: ServiceNodes, leaving: Sequence[Node], staying: Sequence[Node]
    ) -> None:
        # The nodes still run as the last `up` left them, whatever the file now says.
        if has_yarn(nodes):
            resizing.drain_yarn(nodes, leaving)
        resizing.drain_hdfs(nodes, leaving, len(staying))

    def finish_join(self, nodes: ServiceNodes, joining: Sequence[Node]) -> None:
        resizing.finish_join(nodes, joining)
