"""What every service tells the rest of provision."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

from pydantic import AfterValidator, BeforeValidator, ValidationInfo, WrapSerializer

from provision.collection import Product, catalog
from provision.errors import ProvisionError
from provision.nodes import Node
from provision.remote.execute import execute
from provision.remote.ssh import Ssh
from provision.schema import Model, context_of, suggest
from provision.schema.values import one_or_more, single_if_alone

CHECK_TIMEOUT = 900


def _in_resources(roles: tuple[str, ...], info: ValidationInfo) -> tuple[str, ...]:
    context = context_of(info)
    known = context.keys("resources") if context else []
    for role in roles:
        if known and role not in known:
            raise ValueError(f"`resources` has no node role {role!r}; {suggest(role, known)}")
    return roles


NodeRoles = Annotated[
    tuple[str, ...],
    BeforeValidator(one_or_more),
    AfterValidator(_in_resources),
    WrapSerializer(single_if_alone),
]


@dataclass(frozen=True)
class Bench:
    """The nodes that a service's check works with."""

    ssh: Ssh
    nodes: Sequence[Node]
    groups: Mapping[str, Sequence[Node]]

    def run(self, node: Node, *command: str, stdin: str | None = None) -> tuple[str, str]:
        """The standard output and error of a command that has to succeed."""
        result = execute(self.ssh, [node], command, stdin=stdin, timeout=CHECK_TIMEOUT)
        if result.returncode:
            lines = (result.stderr or result.stdout).splitlines()
            tail = [line for line in lines if not line.startswith("\tat ")][-15:]
            heading = f"`{command[0]}` exited with {result.returncode} on {node.name}:"
            raise ProvisionError("\n".join([heading, *tail]))
        return result.stdout, result.stderr


class Service(Model):
    # Also the name of its Ansible role, and the prefix of that role's groups and variables.
    name: ClassVar[str]
    # The services whose tools its nodes need, if the cluster has them.
    uses: ClassVar[tuple[str, ...]] = ()

    @property
    def product(self) -> Product:
        return catalog()[self.name]

    @property
    def group_roles(self) -> Mapping[str, Sequence[str]]:
        """The node roles in each of its groups. The group `master` takes only their first node."""
        return {}

    def variables(self, cluster_name: str) -> dict[str, Any]:
        """Its role's variables, without their prefix."""
        return {}

    def node_variables(self, nodes: Sequence[Node]) -> dict[str, dict[str, Any]]:
        """The same for single nodes, by their names."""
        return {}

    @abstractmethod
    def check(self, bench: Bench) -> str:
        """Do a small real job and say what was done, or raise ProvisionError."""
