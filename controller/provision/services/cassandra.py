"""Cassandra: one ring."""

import secrets
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from provision import archives
from provision.errors import ProvisionError
from provision.nodes import Node
from provision.services.base import Bench, NodeRoles
from provision.services.packaged import Packaged

# cqlsh would leave a folder in the user's home.
_CQLSH = 'HOME=$PROVISION_WORK_DIR exec cqlsh --connect-timeout=60 --request-timeout=60 -e "$1"'


class Cassandra(Packaged):
    name = "cassandra"
    archive = archives.CASSANDRA

    nodes: NodeRoles = ("worker",)

    @property
    def group_roles(self) -> Mapping[str, Sequence[str]]:
        return {"nodes": self.nodes}

    def variables(self, cluster_name: str) -> dict[str, Any]:
        return {**super().variables(cluster_name), "cluster_name": cluster_name}

    def node_variables(self, nodes: Sequence[Node]) -> dict[str, dict[str, Any]]:
        return {n.name: {"datacenter": n.host.site, "rack": n.host.switch} for n in nodes}

    def check(self, bench: Bench) -> str:
        ring = bench.groups["nodes"]
        writer, reader = ring[0], ring[-1]
        word = secrets.token_hex(8)
        keyspace = f"provision_check_{word}"
        replication = {"class": "SimpleStrategy", "replication_factor": min(3, len(ring))}

        def cql(node: Node, *statements: str) -> str:
            script = "; ".join(["CONSISTENCY QUORUM", *statements])
            return bench.run(node, "sh", "-c", _CQLSH, "sh", script)[0]

        try:
            cql(
                writer,
                f"CREATE KEYSPACE {keyspace} WITH replication = {replication}",
                f"CREATE TABLE {keyspace}.words (id int PRIMARY KEY, word text)",
                f"INSERT INTO {keyspace}.words (id, word) VALUES (1, '{word}')",
            )
            rows = cql(reader, f"SELECT word FROM {keyspace}.words WHERE id = 1")
        finally:
            with suppress(ProvisionError):
                cql(writer, f"DROP KEYSPACE IF EXISTS {keyspace}")

        if word not in rows.split():
            raise ProvisionError(f"{reader.name} lacks the row written on {writer.name}:\n{rows}")
        return f"a row written on {writer.name} was read on {reader.name} at QUORUM"
