"""Keep every command off the nodes that have passed to someone else."""

from dataclasses import dataclass, field

from provision.nodes import Route
from provision.remote.shell import UnreachableError
from provision.remote.ssh import Ssh


@dataclass(frozen=True)
class FencedSsh(Ssh):
    # The ended job of each such node.
    lost: dict[Route | None, int | None] = field(default_factory=dict, compare=False)

    def options(self, route: Route) -> list[str]:
        """Every connection is made with these, and so are Ansible's."""
        if route in self.lost:
            raise UnreachableError(
                f"job {self.lost[route]} has ended, so {route.host} is no longer ours; "
                "`provision up` replaces it"
            )
        return super().options(route)
