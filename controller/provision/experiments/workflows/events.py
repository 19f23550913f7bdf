"""HTCondor's log of a DAG's jobs, read for the state that each is in."""

import re
from dataclasses import dataclass

END = b"\n...\n"
_EVENT = re.compile(r"(\d{3}) \((\d+)\.\d+\.\d+\) .*\n?\s*(.*)")
_NODE = re.compile(r"DAG Node: (\S+)")
_ENDING = re.compile(r"return value (\d+)|signal (\d+)")
_REFUSAL = re.compile(r"submit error: (?:Submit:-?\d+:)?(.*(?:\n\t\D.*)*)")


@dataclass(frozen=True)
class State:
    # queued, running, ok or failed.
    word: str
    reason: str = ""


class Events:
    def __init__(self) -> None:
        # By the job's name. A retry replaces what the attempt before it left.
        self.states: dict[str, State] = {}
        self._names: dict[str, str] = {}

    def read(self, log: bytes) -> dict[str, State]:
        """Takes whole events, and returns the states that they change."""
        changed = {}
        for text in log.decode(errors="replace").split(END.decode()):
            if not (event := _EVENT.match(text)):
                continue
            code, number, detail = event.groups()
            if code == "000" and (node := _NODE.search(text)):
                self._names[number] = node[1]
            if (name := self._names.get(number)) and (state := self._state(name, code, detail)):
                self.states[name] = changed[name] = state
        return changed

    def _state(self, name: str, code: str, detail: str) -> State | None:
        match code:
            # Submitted, evicted, its shadow has failed, released.
            case "000" | "004" | "007" | "013":
                return State("queued")
            case "001":
                return State("running")
            case "005" if ending := _ENDING.search(detail):
                if ending[1] == "0":
                    return State("ok")
                why = f"exit status {ending[1]}" if ending[1] else f"killed by signal {ending[2]}"
                return State("failed", why)
            case "012":
                return State("failed", f"held: {detail}")
            # Removed. If it was held, that says more.
            case "009" if self.states[name].word != "failed":
                return State("failed", re.sub(r" \(by user .*\)$", "", detail) or "removed")
        return None


def refusals(dagman_log: str) -> dict[str, str]:
    """Why jobs could not be submitted, which only DAGMan's own log says."""
    found = {}
    for attempt in dagman_log.split("Submitting HTCondor Node ")[1:]:
        if error := _REFUSAL.search(attempt):
            found[attempt.split()[0]] = " ".join(error[1].split())
    return found
