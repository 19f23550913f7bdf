"""Ask Kafka through a node's own daemons, and take a daemon's data off a node."""

from __future__ import annotations

import glob
from pathlib import Path
from typing import Any

from ... import folder, supervisor
from ...services import kafka, kafka_quorum
from ...services.kafka_protocol import Connection, RefusedError
from .. import daemon_control


def ask(base_dir: str, request: str, fields: dict[str, Any]) -> dict[str, Any]:
    """Return the `answer` of this node's broker, or its `refusal`. Raise if it gives neither."""
    known = _exports(base_dir)
    try:
        with Connection(known["servers"]["broker"], known["login"]) as broker:
            return {"answer": broker.ask(request, **fields)}
    except OSError as error:
        problem = f"{request} failed at {known['servers']['broker']}: {error}"
        if isinstance(error, RefusedError):
            return {"refusal": problem}
        raise OSError(problem) from None


def number(base_dir: str, daemon: str) -> int:
    """Return the id of this node's broker or controller."""
    return int(_exports(base_dir)["ids"][daemon])


def is_formatted(base_dir: str, daemon: str) -> bool:
    return kafka.mark(base_dir, daemon).exists()


def remove_voter(base_dir: str, staying: list[int]) -> str | None:
    """Take one more voter out of the quorum. Return what is left to do, or None."""
    known = _exports(base_dir)
    try:
        with kafka_quorum.to_leader(known["controllers"], known["login"]) as leader:
            quorum = kafka_quorum.describe(leader)
            if not (leaving := [each for each in quorum["voters"] if each["id"] not in staying]):
                return None
            voters = [each["id"] for each in quorum["voters"] if each not in leaving]
            if not (voters and all(kafka_quorum.follower(quorum, each) for each in voters)):
                return "the controllers that stay have not caught up"
            # The leader goes last, so that there is one election at most.
            voter = min(leaving, key=lambda each: each["id"] == quorum["leader"])
            leader.ask("RemoveRaftVoter", **voter)
            return f"the controller {voter['id']} leaves the quorum"
    except OSError as error:
        return str(error)


def remove(base_dir: str, daemon: str) -> None:
    """Stop a daemon that has left, and remove its data. The node's other daemon keeps its own."""
    supervisor.stop([supervisor.Daemon(base_dir, "kafka", daemon)], grace=0)
    # The mark goes first, as it tells an interrupted removal from a loss.
    for name in [daemon] + ["founder", "server"] * (daemon == "controller"):
        kafka.mark(base_dir, name).unlink(missing_ok=True)
    for pattern in kafka.exports(base_dir).get("patterns", {}).get(daemon, ()):
        for path in glob.glob(pattern):  # noqa: PTH207
            folder.delete(Path(path))
    if not any(is_formatted(base_dir, each) for each in ("broker", "controller")):
        daemon_control.wipe(base_dir, "kafka")


def _exports(base_dir: str) -> dict[str, Any]:
    if not (known := kafka.exports(base_dir)):
        raise ValueError("kafka is not set up here; `provision up` does that")
    return known
