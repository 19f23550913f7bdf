"""A sweep's files on the cluster: working folders, the dataset, and what a run writes."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from provision.errors import ProvisionError
from provision.model.state import State
from provision.nodes import Node
from provision.remote.agent import datasets, hdfs, hdfs_data, observation, workdirs
from provision.remote.parallel import in_parallel
from provision.remote.run import Command, run
from provision.remote.tar import Advance, FileEntry, pack, unpacking
from provision.services import ServiceNodes
from provision.services.hadoop import SWEEP_FOLDER


class DataSize(NamedTuple):
    files: int
    bytes: int
    # Changes when the data is written to.
    stamp: str


class RemoteWorkspace:
    def __init__(self, state: State, nodes: ServiceNodes) -> None:
        self._nodes, self._agent = nodes, nodes.agent
        self._hdfs = nodes.of("hadoop") if state.spec.services.hadoop else None
        self._rank_nodes = {
            nodes.of(each.name).master: ranks
            for each in state.spec.services.grouped
            if (ranks := each.job_nodes(nodes.of(each.name)))
        }
        # Local nodes share one folder.
        self._machines = nodes.nodes if nodes.nodes[0].host.route else nodes.nodes[:1]
        self._sent: set[tuple[Node, str]] = set()
        self._working: set[Node] = set()

    def input(self, node: Node) -> str:
        return f"{SWEEP_FOLDER}/input" if self._hdfs else f"{_top(node)}/input"

    def output(self, node: Node) -> str:
        return f"{SWEEP_FOLDER}/output" if self._hdfs else f"{self.folder(node)}/output"

    def folder(self, node: Node) -> str:
        return f"{_top(node)}/work/{node.name}"

    def share(self, node: Node) -> str:
        """Return the folder in which a node's part of a dataset is prepared."""
        return f"{_top(node)}/shares/{node.name}"

    def create_workdirs(
        self, nodes: Sequence[Node], bundles: Mapping[str, Sequence[FileEntry]]
    ) -> None:
        """Make the nodes' working folders, with the bundles in them. A name is sent only once."""
        folders: dict[Node, list[str]] = {}
        for node in nodes:
            # The ranks of an MPI job start in a folder of the same name as their launcher's.
            for each in dict.fromkeys([node, *self._rank_nodes.get(node, ())]):
                folders.setdefault(each, []).append(self.folder(node))
        self._working.update(folders)
        for name, entries in bundles.items():
            lacking = [node for node in folders if (node, name) not in self._sent]
            self._send({node: (_bundle(node, name), entries) for node in lacking})
            self._sent.update((node, name) for node in lacking)

        def make(node: Node) -> None:
            copies = [_bundle(node, name) for name in bundles]
            for path in folders[node]:
                self._agent(node).call(workdirs.create, path=path, copies=copies)

        in_parallel(make, folders)

    def fetch(self, patterns: Sequence[str], targets: Mapping[Node, Path]) -> None:
        """Copy the matching files from each node's working folder to that node's target."""
        commands = [
            replace(
                self._agent(node).command(workdirs.send, self.folder(node), [*patterns]),
                stdout=unpacking(target, lambda count: None),
            )
            for node, target in targets.items()
        ]
        run(self._nodes.ssh, commands, check=True)

    def distribute(
        self, files: Sequence[FileEntry], on: Sequence[Node] | None
    ) -> dict[Node, list[FileEntry]]:
        """Spread files over `on` or Hadoop's workers. With neither, every node gets them all."""
        if receivers := on or (self._hdfs and self._hdfs.groups["workers"]):
            shares = {node: list(files[n :: len(receivers)]) for n, node in enumerate(receivers)}
        else:
            shares = {node: list(files) for node in self._machines}
        shares = {node: entries for node, entries in shares.items() if entries}
        self._send({node: (self.share(node), entries) for node, entries in shares.items()})
        return shares

    def unpack(self, nodes: Sequence[Node], skip: str) -> None:
        """Unpack the archives in the nodes' shares, except the members that match `skip`."""
        commands = [self._agent(n).command(datasets.unpack, self.share(n), skip) for n in nodes]
        run(self._nodes.ssh, commands, check=True)

    def load(self, nodes: Sequence[Node]) -> None:
        """Move the nodes' shares into the `input` folder."""
        function = hdfs_data.load if self._hdfs else workdirs.merge
        commands = [self._agent(n).command(function, self.share(n), self.input(n)) for n in nodes]
        run(self._nodes.ssh, commands, check=True)
        self._remove(nodes, "shares")

    def input_sizes(self) -> dict[str, DataSize]:
        """Measure the dataset in HDFS or on each node. A place that gives no answer is left out."""
        places = {"HDFS": self._hdfs.master} if self._hdfs else {n.name: n for n in self._machines}
        function, found = hdfs_data.size if self._hdfs else observation.folder_size, {}

        def measure(place: str) -> None:
            node = places[place]
            with suppress(ProvisionError):
                found[place] = DataSize(*self._agent(node).call(function, path=self.input(node)))

        in_parallel(measure, places)
        return found

    def remove_run_files(self) -> None:
        working, self._working = list(self._working), set()
        self._remove(working, "work")
        self._discard(f"{SWEEP_FOLDER}/output")

    def clear(self, *, dataset: bool) -> None:
        """Remove the files of all runs and, if asked, the dataset."""
        self._sent.clear()
        self._remove(self._nodes.nodes, *([""] if dataset else ["work", "shares", "bundles"]))
        self._discard(f"{SWEEP_FOLDER}/output")
        if dataset and self._hdfs:
            self._discard(f"{SWEEP_FOLDER}/input")
            # The user may have put a file beside `input` and `output`.
            self._hdfs.call(self._hdfs.master, hdfs_data.discard_if_empty, path=SWEEP_FOLDER)

    def _send(self, deliveries: Mapping[Node, tuple[str, Sequence[FileEntry]]]) -> None:
        def make(node: Node) -> None:
            self._agent(node).call(workdirs.create, path=deliveries[node][0], copies=[])

        in_parallel(make, deliveries)
        commands = [upload_command(node, *each) for node, each in deliveries.items()]
        run(self._nodes.ssh, commands, check=True)

    def _remove(self, nodes: Sequence[Node], *names: str) -> None:
        def remove(node: Node) -> None:
            paths = [f"{_top(node)}/{name}" for name in names]
            self._agent(node).call(workdirs.remove, paths=paths)

        in_parallel(remove, nodes)

    def _discard(self, path: str) -> None:
        if self._hdfs:
            self._hdfs.call(self._hdfs.master, hdfs.discard, path=path)


def upload_command(
    node: Node, folder: str, entries: Sequence[FileEntry], advance: Advance = lambda count: None
) -> Command:
    words = ["tar", "-xf", "-", "--no-same-owner", "-C", folder]
    return Command(node, words, stdin=partial(pack, entries=entries, advance=advance))


def _top(node: Node) -> str:
    return f"{node.runs_dir}/sweep"


def _bundle(node: Node, name: str) -> str:
    return f"{_top(node)}/bundles/{node.name}-{name}"
