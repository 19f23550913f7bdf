"""Calls that have to succeed, and whose standard error only serves to say why they didn't."""

import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from io import BufferedReader, BytesIO

from provision.errors import ProvisionError
from provision.nodes import Node
from provision.remote.calls import Call, Drain, Feed, into, run_all
from provision.remote.ssh import Ssh


@dataclass(frozen=True)
class Errand:
    node: Node
    command: Sequence[str]
    user: str | None = None
    stdin: Feed | None = None
    stdout: Drain = BufferedReader.read


def require_all(ssh: Ssh, errands: Sequence[Errand]) -> None:
    errors = [BytesIO() for _ in errands]
    calls = [
        Call(e.node, e.command, e.stdout, into(kept), e.stdin or subprocess.DEVNULL, e.user)
        for e, kept in zip(errands, errors, strict=True)
    ]
    failures = []
    for call, kept, code in zip(calls, errors, run_all(ssh, calls), strict=True):
        if code:
            cause = kept.getvalue().decode(errors="replace").strip() or f"exit status {code}"
            failures.append(f"on {call.node.name}: {cause}")
    if failures:
        raise ProvisionError("\n".join(failures))


def run_script(
    ssh: Ssh,
    node: Node,
    script: str,
    *arguments: str,
    user: str | None = None,
    stdin: Feed | None = None,
) -> str:
    """Its output. It stops at the first command that fails."""
    output = BytesIO()
    command = ["sh", "-ec", script, "sh", *arguments]
    require_all(ssh, [Errand(node, command, user, stdin, into(output))])
    return output.getvalue().decode(errors="surrogateescape")
