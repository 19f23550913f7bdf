"""Choose a node's folders, and write the files by which the node knows of its job."""

import shlex
from collections.abc import Mapping
from posixpath import dirname, normpath

from provision.errors import InputError
from provision.nodes import Host, Node
from provision.providers.base import require_plain_path
from provision.providers.slurm.commands import UNSET_VARIABLES
from provision.providers.slurm.spec import VARIABLE, SlurmSpec
from provision.providers.slurm.steps import STEP_OPTIONS, Report, job_folder

# Below the home, for installs, and for the data of nodes that have no disk.
IN_HOME = ".local/share/provision"

_CREATE_FOLDERS = """
set -e
umask 077
root=$1 common=$2 folder=$3 base_dir=$4 profile=$5 clean_up=$6
for each in "$root" "$common"; do
    mkdir -p "$each"
    [ -O "$each" ] && [ ! -L "$each" ] || { echo "$each is not your own folder" >&2; exit 1; }
done
[ "$(readlink "$common/cluster")" = "$root" ] || ln -sfn "$root" "$common/cluster"
mkdir -p "$base_dir/profile.d"
[ "$(readlink "$common/node")" = "$base_dir" ] || ln -sfn "$base_dir" "$common/node"
write() { cat > "$1.new" && chmod "$2" "$1.new" && mv "$1.new" "$1"; }
printf %s "$clean_up" | write "$folder/clean-up.sh" 600
write "$folder/mpi-launch" 700
printf %s "$profile" | write "$base_dir/profile.d/05-job.sh" 600
"""
# Open MPI calls this as it would call ssh. A step needs no key, and ends with its caller.
_MPI_LAUNCH = """#!/bin/sh
while [ "${{1#-}}" != "$1" ]; do shift; done
case $1 in
{cases}
    *) echo "$1 is no node of this cluster" >&2; exit 255
esac
shift
exec env -i HOME="$HOME" USER="$USER" PATH=/usr/local/bin:/usr/bin:/bin {srun} {options} \\
    --job-name=mpi --jobid="$job" --nodes=1 --ntasks=1 --nodelist="$node" \\
    sh -c {enter} sh "$folder/environment.sh" "$*"
"""
_ENTER = UNSET_VARIABLES + '. "$1"; cd; eval "$2"'


def variables_in(spec: SlurmSpec) -> list[str]:
    """Return the nodes' variables that the folders may need."""
    found = VARIABLE.findall(f"{spec.base_dir} {spec.install_dir}")
    return list(dict.fromkeys(["SCRATCH", *(bare or braced for bare, braced in found)]))


def expanded(key: str, path: str, host: str, report: Report) -> str:
    """Return a folder of the file, with a node's home and variables filled in."""

    def value(name: str) -> str:
        if f"${name}" not in report:
            raise InputError(
                f"`provider.{key}` uses ${name}, which a job on {host} does not have",
                hint="`srun bash -lc env` on the frontend shows a job's variables.",
            )
        return report[f"${name}"]

    whole = VARIABLE.sub(
        lambda found: value(found[1] or found[2]), path.replace("~", "${HOME}", path[0] == "~")
    )
    try:
        if not whole.startswith("/"):
            raise ValueError(f"{whole!r} does not start with /")
        return require_plain_path(normpath(whole))
    except ValueError as error:
        raise InputError(
            f"on {host}, `provider.{key}` is of no use: {error}",
            hint="Set that key to another folder.",
        ) from None


def base_dir(spec: SlurmSpec, host: str, report: Report) -> str:
    default = report.get("scratch") or ("$SCRATCH" if "$SCRATCH" in report else f"~/{IN_HOME}")
    return expanded("base_dir", spec.base_dir or default, host, report)


def folders_command(
    spec: SlurmSpec,
    cluster: str,
    first_job: int | None,
    node: Node,
    hosts: Mapping[Host, Report],
) -> tuple[list[str], str]:
    """Return the script with its arguments, and the input, that make a node's folders ready."""
    job = node.host.route.job if node.host.route else None
    folder, common = job_folder(cluster, job), job_folder(cluster, first_job)
    report = next(each for host, each in hosts.items() if host.name == node.name)
    scripts = _profile(spec, job, folder, report), _clean_up(spec, node, common, job == first_job)
    words = [_CREATE_FOLDERS, node.root, common, folder, node.base_dir, *scripts]
    return words, _mpi_launch(cluster, hosts, report)


def _profile(spec: SlurmSpec, job: int | None, folder: str, report: Report) -> str:
    """Return what every command on the node sources. A login lacks the variables of a step."""
    variables = {key[1:]: value for key, value in report.items() if key.startswith("$")}
    variables |= {"SLURM_JOB_ID": str(job)}
    variables |= dict.fromkeys(
        ("OMPI_MCA_plm_rsh_agent", "PRTE_MCA_plm_ssh_agent"), f"{folder}/mpi-launch"
    )
    if spec.interface:
        names = (
            "OMPI_MCA_btl_tcp_if_include",
            "OMPI_MCA_oob_tcp_if_include",
            "PRTE_MCA_prte_if_include",
        )
        variables |= dict.fromkeys(names, spec.interface)
    lines = [f"export {name}={shlex.quote(value)}" for name, value in variables.items()]
    # With this older name, mpirun would use all the nodes of the job, whatever their roles.
    return "\n".join([*lines, "unset SLURM_JOBID", f". {folder}/environment.sh\n"])


def _clean_up(spec: SlurmSpec, node: Node, common: str, is_in_first_job: bool) -> str:
    """Return what the keeper runs once the job has ended. A `base_dir` of the user's stays."""
    root, lines = node.root, []
    if not spec.base_dir:
        lines += [
            # Slurm may not have ended every daemon yet.
            f"[ ! -e {node.base_dir} ] || {{ sleep 1; rm -rf {node.base_dir}; }}",
            f"[ ! -e {root}/nodes ] || rmdir {root}/nodes && rm -rf {root}/runs",
            f"rmdir {root}",
        ]
    if is_in_first_job and not node.install_dir.startswith(common):
        # Only one node gets to rename the folder.
        doomed = f"{node.install_dir}.ended"
        lines += [
            f"mv -T {node.install_dir} {doomed} && rm -rf {doomed}",
            f"rmdir {dirname(doomed)}",
        ]
    return "\n".join(["exec 2> /dev/null", *lines, f"rm -rf {common}\n"])


def _mpi_launch(cluster: str, hosts: Mapping[Host, Report], own: Report) -> str:
    cases = []
    for host, report in hosts.items():
        if route := host.route:
            names = dict.fromkeys([host.name, route.host, *report["addresses"].split()])
            folder = job_folder(cluster, route.job)
            place = f"job={route.job} node={shlex.quote(host.name)} folder={folder}"
            cases.append(f"    {' | '.join(map(shlex.quote, names))}) {place};;")
    settings = [f"SLURM_CONF={own['$SLURM_CONF']}"] if "$SLURM_CONF" in own else []
    return _MPI_LAUNCH.format(
        cases="\n".join(cases),
        srun=shlex.join([*settings, own["srun"] or "srun"]),
        options=STEP_OPTIONS,
        enter=shlex.quote(_ENTER),
    )
