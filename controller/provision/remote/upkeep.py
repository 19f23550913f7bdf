"""Call the collection's `upkeep` functions on a node.

The source travels with each call, so a node needs nothing installed and the code that reads a
daemon's record is the code that wrote it.
"""

import json
import sys
from functools import cache
from typing import Any

from provision.collection import MODULE_UTILS
from provision.nodes import Node
from provision.remote.shell import Shell
from provision.remote.ssh import Ssh

# Each after those that it imports.
_MODULES = ("files", "system", "folder", "systemd", "processes", "probes", "supervisor", "upkeep")
_LOADER = """
import json, sys, types
request = json.load(sys.stdin)
package = sys.modules["node"] = types.ModuleType("node")
for name, source in request["sources"].items():
    module = sys.modules["node." + name] = types.ModuleType("node." + name)
    module.__package__ = "node"
    setattr(package, name, module)
    exec(compile(source, name, "exec"), vars(module))
try:
    json.dump(getattr(module, request["function"])(**request["arguments"]), sys.stdout)
except (OSError, ValueError) as error:
    sys.exit(str(error))
"""


def call(ssh: Ssh, node: Node, function: str, **arguments: Any) -> Any:
    """None if the node has no Python, and so has never run a role."""
    if not node.python:
        return None
    request = {
        "sources": _sources(),
        "function": function,
        "arguments": {"base_dir": node.base_dir, **arguments},
    }
    # A local cluster may outlive the virtual environment that started it.
    python = node.python if node.host.route else sys.executable
    shell = Shell(ssh, node.host.route)
    script = '[ -x "$1" ] || exec echo null; exec "$1" -Ic "$2"'
    return json.loads(shell.output(script, python, _LOADER, stdin=json.dumps(request)))


@cache
def _sources() -> dict[str, str]:
    return {name: (MODULE_UTILS / f"{name}.py").read_text("utf-8") for name in _MODULES}


def purge(ssh: Ssh, node: Node) -> None:
    call(ssh, node, "purge", root=node.root, data_dirs=node.data_dirs)
