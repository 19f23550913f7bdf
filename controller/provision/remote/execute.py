"""Run a user's command on nodes, with the cluster's tools at hand."""

import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from provision.errors import ProvisionError
from provision.nodes import Node
from provision.remote.shell import Shell, in_parallel
from provision.remote.ssh import Ssh

# Root becomes the service user, so that jobs and daemons can share their files.
_ENTER = r"""
unset PROVISION_USER PROVISION_WORK_DIR
for profile in "$1"/profile.d/*.sh; do [ ! -r "$profile" ] || . "$profile"; done
[ "$2" = here ] || cd "${PROVISION_WORK_DIR:-.}"
shift 2
if [ "$(id -u)" = 0 ] && [ "${PROVISION_USER:-root}" != root ]; then
    export HOME="$(getent passwd "$PROVISION_USER" | cut -d : -f 6)"
    export USER="$PROVISION_USER" LOGNAME="$PROVISION_USER"
    exec setpriv --reuid "$USER" --regid "$(id -g "$USER")" --init-groups -- "$@"
fi
exec "$@"
"""


@dataclass(frozen=True)
class Result:
    """From several nodes, each line starts with its node's name and the first failure counts."""

    returncode: int
    stdout: str
    stderr: str
    nodes: Mapping[str, "Result"] = field(default_factory=dict)


def execute(
    ssh: Ssh,
    nodes: Sequence[Node],
    command: Sequence[str],
    *,
    stdin: str | None = None,
    attach: bool = False,
    timeout: float | None = None,
) -> Result:
    """With `attach`, a single node's command gets this process's own input and outputs."""
    pipe = None if attach and len(nodes) == 1 else subprocess.PIPE

    def run(node: Node) -> Result:
        # On this machine, relative paths mean what they mean in the user's own shell.
        folder = "work" if node.host.route else "here"
        try:
            done = subprocess.run(
                Shell(ssh, node.host.route).command(_ENTER, node.base_dir, folder, *command),
                input=(stdin or "") if pipe else None,
                stdout=pipe,
                stderr=pipe,
                encoding="utf-8",
                errors="replace",
                timeout=timeout,
            )
        except subprocess.TimeoutExpired:
            raise ProvisionError(
                f"`{command[0]}` on {node.name} did not end within {timeout:.0f} s"
            ) from None
        code = 128 - done.returncode if done.returncode < 0 else done.returncode
        return Result(code, done.stdout or "", done.stderr or "")

    if len(nodes) == 1:
        only = run(nodes[0])
        return Result(only.returncode, only.stdout, only.stderr, {nodes[0].name: only})
    results = dict(zip((node.name for node in nodes), in_parallel(run, nodes), strict=True))
    return Result(
        returncode=next((each.returncode for each in results.values() if each.returncode), 0),
        stdout="".join(_marked(name, each.stdout) for name, each in results.items()),
        stderr="".join(_marked(name, each.stderr) for name, each in results.items()),
        nodes=results,
    )


def _marked(name: str, text: str) -> str:
    return "".join(f"{name}: {line}\n" for line in text.splitlines())
