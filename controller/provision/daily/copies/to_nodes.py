"""Send files to some nodes' own disks."""

import posixpath
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from provision.daily.copies.places import EXPAND_HOME, exists_already, staging_name
from provision.daily.copies.upload import Upload
from provision.daily.packing import pack
from provision.errors import ProvisionError
from provision.nodes import Node
from provision.remote.errands import Errand, require_all, run_script
from provision.remote.shell import in_parallel
from provision.services import Bench

# Prints the folder, the name that replaces the source's, and the names that are taken.
_LOOK = f"""{EXPAND_HOME}
into=$1
shift
if [ "$into" ] || [ -d "$path" ]; then
  folder=$path new=
else
  folder=$(dirname -- "$path") new=$(basename -- "$path")
  set -- "$new"
fi
printf '%s\\0' "$folder" "$new"
for name; do [ ! -e "$folder/$name" ] && [ ! -L "$folder/$name" ] || printf '%s\\0' "$name"; done
"""
# Of nodes that share the folder, as on loopback or over NFS, the first takes the copy for all.
_CLAIM = """
mkdir -p -- "$1"
if errors=$(mkdir -- "$1/$2" 2>&1); then echo ours; elif [ ! -d "$1/$2" ]; then
  echo "$errors" >&2
  exit 1
fi
"""
_RECEIVE = 'mkdir -- "$1/new" "$1/old"; tar -xf - --no-same-owner -C "$1/new"'
_COMMIT = """
cd -- "$1"
shift
while [ $# != 0 ]; do
  [ ! -e "../$2" ] && [ ! -L "../$2" ] || mv -T -- "../$2" "old/$2"
  mv -T -- "new/$1" "../$2"
  shift 2
done
"""


def to_nodes(bench: Bench, upload: Upload, nodes: Sequence[Node], user: str | None) -> list[str]:
    run, hidden = partial(run_script, bench.ssh, user=user), staging_name()

    def look(node: Node) -> tuple[str, dict[str, str]]:
        answer = run(node, _LOOK, upload.path, "yes" if upload.into else "", *upload.names)
        folder, new, *taken, _ = answer.split("\0")
        if taken and not upload.force:
            raise exists_already(f"{node.name}:{posixpath.join(folder, taken[0])}")
        return folder, {name: new or name for name in upload.names}

    seen = dict(zip(nodes, in_parallel(look, nodes), strict=True))
    stagings = {node: f"{folder}/{hidden}" for node, (folder, _) in seen.items()}

    def commit(node: Node) -> None:
        run(
            node,
            _COMMIT,
            stagings[node],
            *(name for pair in seen[node][1].items() for name in pair),
        )

    def discard(node: Node) -> None:
        with suppress(ProvisionError):
            run(node, 'rm -rf -- "$1"', stagings[node])

    try:
        claims = in_parallel(lambda node: run(node, _CLAIM, seen[node][0], hidden), nodes)
        takers = [node for node, claim in zip(nodes, claims, strict=True) if claim]
        with upload.transfer(bench.progress, len(takers)) as advance:
            send = partial(pack, pieces=upload.pieces, advance=advance)
            errands = [
                Errand(n, ["sh", "-ec", _RECEIVE, "sh", stagings[n]], user, send) for n in takers
            ]
            require_all(bench.ssh, errands)
        in_parallel(commit, takers)
    finally:
        in_parallel(discard, nodes)
    return [
        f"{node.name}:{posixpath.normpath(posixpath.join(folder, name))}"
        for node, (folder, renamed) in seen.items()
        for name in renamed.values()
    ]
