"""A cache of archives on a testbed's gateway, so that each leaves the user's machine only once."""

from dataclasses import dataclass
from io import BufferedReader

from provision.archives import Archive
from provision.errors import ProvisionError
from provision.nodes import Node, Route
from provision.remote import upkeep
from provision.remote.errands import require_all
from provision.remote.shell import Shell
from provision.remote.ssh import Ssh

# Grid'5000's access gateway shows the home of each site as a folder of that name.
_ENTER = """
set -e
if [ -d "$1/.ssh" ]; then cd "$1"; fi
mkdir -p .cache/provision/depot
cd .cache/provision/depot
"""
_STORE = """
part=$(mktemp "$2.partial-XXXXXX")
trap 'rm -f "$part"' EXIT
cat > "$part"
[ "$(sha256sum < "$part")" = "$2  -" ] || { echo 'the upload was cut short' >&2; exit 1; }
mv "$part" "$2"
"""
# The word comes by way of the input, so that it is in no list of processes.
_SEND = """bash -c 'cat - "$0" > "/dev/tcp/$1/$2"' "$2" "$3" "$4" """
_DROP_IF_DAMAGED = """[ "$(sha256sum < "$2")" = "$2  -" ] || rm "$2" """


@dataclass(frozen=True)
class Depot:
    ssh: Ssh
    route: Route
    site: str | None

    def store(self, archive: Archive) -> None:
        if not self._run('[ ! -e "$2" ] || echo held', archive):
            shell = Shell(self.ssh, self.route)
            with archive.path.open("rb") as file:
                shell.output(_ENTER + _STORE, *self._naming(archive), stdin=file, timeout=None)

    def reaches(self, node: Node) -> bool:
        return bool(node.python and node.host.route and node.host.route.via == self.route)

    def deliver(self, archive: Archive, node: Node) -> None:
        """Straight over the site's network, as the gateway has no key to the node."""

        def send(invitation: BufferedReader) -> None:
            if line := invitation.readline().decode():
                address, port, word = line.split()
                self._run(_SEND, archive, address, port, stdin=word)
            invitation.read()

        wanted = {"product": archive.product, "sha256": archive.sha256}
        errand = upkeep.errand(
            node,
            "delivery.receive",
            stdin=None,
            stdout=send,
            install_dir=node.install_dir,
            **wanted,
        )
        try:
            require_all(self.ssh, [errand])
        except ProvisionError:
            self._run(_DROP_IF_DAMAGED, archive)
            raise

    def _run(self, script: str, archive: Archive, *arguments: str, stdin: str = "") -> str:
        shell = Shell(self.ssh, self.route)
        return shell.output(_ENTER + script, *self._naming(archive), *arguments, stdin=stdin)

    def _naming(self, archive: Archive) -> tuple[str, str]:
        return self.site or ".", archive.sha256
