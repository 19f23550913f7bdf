"""Put a trial's dataset on the cluster."""

import shutil
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from provision.daily.packing import Piece
from provision.experiments import templates
from provision.experiments.commands import Commands, require_success, scripts
from provision.experiments.trials import Action, Dataset, Trial
from provision.station import Station


def load(
    station: Station,
    trial: Trial,
    data: Dataset,
    bundles: Mapping[str, Sequence[Piece]],
    logs: Path,
) -> None:
    shutil.rmtree(logs, ignore_errors=True)
    commands, on = Commands(station, trial, logs), trial.dataset_on
    nodes = station.nodes(on)
    try:
        if data.files:
            data.files.require_unchanged()
            shares = station.files.deal(data.files.files, nodes if on else None)
            nodes = list(shares)
            if data.keys.prepare == "unpack":
                station.files.unpack(nodes)
            elif data.keys.prepare:
                texts = {
                    node: commands.script(
                        node, n, partial(_prepare, trial, data, pieces), station.files.share(node)
                    )
                    for n, (node, pieces) in enumerate(shares.items())
                }
                require_success("`prepare`", station.run(scripts(texts, logs, "")), logs)
            station.files.load(nodes)
        else:
            station.files.furnish(nodes, bundles)
            ending = commands.run(Action(data.keys.generate, on or nodes[0].name, None, None))
            require_success("`generate`", ending, logs)
    finally:
        station.testimony.blot_out(list(logs.glob("*.log")))
    station.vacate(nodes)
    station.files.tidy()


def _prepare(trial: Trial, data: Dataset, files: Sequence[Piece], own: dict[str, Any]) -> str:
    """For each file, if the command names `file`."""
    command, variables = data.keys.prepare, {**own, **trial.parameters}
    if not any("file" in templates.names_in(text) for _, text in templates.texts_in(command)):
        return templates.script(command, variables)
    each = (templates.script(command, {**variables, "file": f"./{f.name}"}) for f in files)
    return "\n".join(f"(\n{script}\n) || exit" for script in each)
