"""Hadoop: HDFS, YARN and the MapReduce job history."""

import re
import secrets
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from provision import archives
from provision.errors import ProvisionError
from provision.nodes import Host, Node
from provision.services.base import Bench, NodeRoles
from provision.services.packaged import Packaged

_WORDCOUNT = """
exec hadoop jar "$HADOOP_HOME"/share/hadoop/mapreduce/hadoop-mapreduce-examples-*.jar wordcount "$@"
"""


class Hadoop(Packaged):
    name = "hadoop"
    archive = archives.HADOOP

    master: NodeRoles = ("master",)
    workers: NodeRoles = ("worker",)

    @property
    def group_roles(self) -> Mapping[str, Sequence[str]]:
        return {"master": self.master, "workers": self.workers}

    def node_variables(self, nodes: Sequence[Node]) -> dict[str, dict[str, Any]]:
        # Hadoop has no level above the rack here, and two sites may call their switches the same.
        several_sites = len({node.host.site for node in nodes}) > 1

        def rack(host: Host) -> str | None:
            parts = [host.site, host.switch] if several_sites else [host.switch]
            return ".".join(filter(None, parts)) or None

        return {node.name: {"rack": rack(node.host)} for node in nodes}

    def check(self, bench: Bench) -> str:
        run = partial(bench.run, bench.groups["master"][0])
        word = secrets.token_hex(8)
        folder, text = f"/tmp/provision-check-{word}", f"{word} and {word}\n"
        try:
            run("hdfs", "dfs", "-put", "-", f"{folder}.txt", stdin=text)
            _, log = run("sh", "-c", _WORDCOUNT, "sh", f"{folder}.txt", folder)
            read, _ = run("hdfs", "dfs", "-cat", f"{folder}.txt", f"{folder}/part-*")
        finally:
            with suppress(ProvisionError):
                run("hdfs", "dfs", "-rm", "-r", "-f", "-skipTrash", f"{folder}*")

        if sorted(read.splitlines()) != sorted([text.strip(), f"{word}\t2", "and\t1"]):
            raise ProvisionError(f"HDFS gave back the wrong text or word counts:\n{read}")
        # Only YARN gives out these ids. MapReduce's local runner would pass everything above.
        application = re.search(r"\bapplication_\d+_\d+", log)
        if not application:
            raise ProvisionError(
                "the MapReduce job did not run on YARN",
                hint="See `mapreduce.framework.name` in the file's `config`.",
            )
        return f"a file went through HDFS, and MapReduce counted it on YARN ({application[0]})"
