"""`doctor`'s checks of a Slurm site, and the rows of `hardware`."""

import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import groupby

from provision.common.findings import CautionError, Finding
from provision.errors import ProvisionError
from provision.providers.scheduler.reports import HardwareCluster
from provision.providers.slurm.booking import Booker, as_command
from provision.providers.slurm.commands import Slurm
from provision.providers.slurm.parsing import Machine
from provision.providers.slurm.spec import SlurmSpec

# The first release with `srun --overlap`.
OLDEST = (20, 11)


def diagnose(spec: SlurmSpec, slurm: Slurm, booker: Booker) -> Iterator[Finding]:
    """Run each check only if the checks before it passed."""
    last = (
        ("Job", partial(slurm.describe_job, spec.job), "Check `provider.job`.")
        if spec.job
        else ("Request", partial(_request, booker), "`provision hardware` shows what there is.")
    )
    for subject, probe, hint in (
        ("Login", lambda: f"as {slurm.login}", "Check `provider.frontend`."),
        ("Slurm", partial(_controller, slurm), "The scheduler may be down; try again later."),
        ("Nodes' logins", partial(_logins, spec, slurm), "Set `provider.ssh` to `auto`."),
        last,
    ):
        yield (found := Finding.of(subject, probe, hint))
        if found.failed:
            return


def _controller(slurm: Slurm) -> str:
    version = re.search(r"(\d+)\.(\d+)\S*", slurm.read("sbatch --version"))
    if version and (int(version[1]), int(version[2])) < OLDEST:
        raise ProvisionError(
            f"the site has Slurm {version[0]}, whose steps cannot overlap",
            hint="provision needs Slurm 20.11 or later.",
        )
    return (
        f"{version[0] if version else 'Slurm'}; unfinished jobs of yours: {len(slurm.own_jobs())}"
    )


def _logins(spec: SlurmSpec, slurm: Slurm) -> str:
    config = slurm.config
    tracking = config.get("ProctrackType", "")
    can_adopt = "cgroup" in tracking and "contain" in config.get("PrologFlags", "").lower()
    if spec.ssh == "site" and not can_adopt:
        raise CautionError("the site's sshd cannot put a login in a job, so `up` will refuse")
    if spec.ssh == "own" or not can_adopt or (spec.cores and spec.ssh == "auto"):
        return f"our own sshd will run in the job, under {tracking}"
    otherwise = ", and else run our own" if spec.ssh == "auto" else ""
    return f"`up` will use the site's sshd if that joins the job{otherwise}"


def _request(booker: Booker) -> str:
    job, estimate = booker.first_job
    start = estimate.starts and f"; predicted start: {estimate.starts.astimezone():%a %d %b %H:%M}"
    return as_command(job) + (start or "")


def summarise(machines: Iterable[Machine]) -> Iterator[HardwareCluster]:
    def cluster_of(machine: Machine) -> str:
        return str(machine.host.cluster)

    in_service = sorted((each for each in machines if each.is_in_service), key=cluster_of)
    for name, group in groupby(in_service, cluster_of):
        nodes = list(group)
        partitions = {partition for node in nodes for partition in node.partitions}
        limits = [each.max_walltime for each in partitions]
        disk_mb = min(node.disk_mb for node in nodes)
        yield HardwareCluster(
            site=None,
            name=name,
            nodes=len(nodes),
            free=sum(node.is_free for node in nodes),
            cores=nodes[0].host.capacity,
            memory_mb=min(node.host.memory_mb or 0 for node in nodes) or None,
            disks=f"{disk_mb / 1024:.0f} GiB" if disk_mb else "",
            network="",
            switches=len({node.host.switch for node in nodes} - {None}),
            queues=sorted(each.name for each in partitions),
            exotic=False,
            max_walltime=None if None in limits else max(filter(None, limits), default=None),
            features=sorted(
                {each for node in nodes for each in (*node.features, node.gres) if each}
            ),
        )
