"""One way to run a script, here or over SSH."""

import shlex
import subprocess
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

from provision.errors import ProvisionError
from provision.nodes import Route
from provision.remote.ssh import Ssh

# A stock sshd, as on a gateway, starts to drop connections when over ten are logging in.
AT_ONCE = 10
BEGIN = "--- provision ---"


class UnreachableError(ProvisionError):
    """The machine did not answer, or did not let us in."""


@dataclass(frozen=True)
class Shell:
    ssh: Ssh
    route: Route | None
    # What messages call it if it is this machine.
    alias: str = "this machine"

    @property
    def name(self) -> str:
        return self.route.host if self.route else self.alias

    def command(self, script: str, *arguments: str, terminal: bool = False) -> list[str]:
        """Arguments reach the script as $1 and so on, and are never read as shell."""
        command = ["sh", "-c", script, "sh", *arguments]
        if not self.route:
            return command
        program, *options = self.ssh.command(self.route)
        return [program, *(["-t"] if terminal else []), *options, shlex.join(command)]

    def run(
        self, script: str, *arguments: str, stdin: str = "", timeout: float = 300
    ) -> subprocess.CompletedProcess[str]:
        try:
            done = subprocess.run(
                self.command(f"echo '{BEGIN}'\n{script}", *arguments),
                input=stdin,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=timeout,
            )
        except subprocess.TimeoutExpired:
            raise UnreachableError(f"{self.name} did not answer within {timeout:.0f} s") from None
        # What comes before our line is a login script's chatter. Without it, nothing ran.
        _, began, done.stdout = done.stdout.partition(BEGIN + "\n")
        if not began:
            raise self._refusal(done.stderr)
        return done

    def output(self, script: str, *arguments: str, stdin: str = "", timeout: float = 300) -> str:
        done = self.run(script, *arguments, stdin=stdin, timeout=timeout)
        if done.returncode:
            cause = done.stderr.strip() or done.stdout.strip() or f"exit status {done.returncode}"
            raise ProvisionError(f"on {self.name}: {cause}")
        return done.stdout

    def _refusal(self, stderr: str) -> ProvisionError:
        if "HOST IDENTIFICATION HAS CHANGED" in stderr:
            pins = [line for line in stderr.splitlines() if line.startswith("Offending")]
            return ProvisionError(
                "\n".join([f"the host key of {self.name} has changed", *pins]),
                hint="If it was reinstalled, remove that line. If not, someone may be in between.",
            )
        cause = next(iter(stderr.strip().splitlines()), "the connection closed")
        return UnreachableError(
            f"cannot reach {self.name}: {cause}",
            hint=f"Check that `ssh {self.name}` works without a prompt.",
        )


T = TypeVar("T")
R = TypeVar("R")


def in_parallel(function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    pool = ThreadPoolExecutor(AT_ONCE)
    try:
        return list(pool.map(function, items))
    finally:
        pool.shutdown(cancel_futures=True)
