"""Make the nodes of a cluster's running jobs ready for the roles."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from provision.common.collection import Product, catalog
from provision.errors import InputError, ProvisionError
from provision.nodes import Host, Node, Route
from provision.providers.base import ProviderContext, ReservedHosts
from provision.providers.slurm import folders, logins, ports
from provision.providers.slurm.commands import Slurm
from provision.providers.slurm.logins import Logins
from provision.providers.slurm.parsing import SlurmJob
from provision.providers.slurm.spec import SlurmSpec
from provision.providers.slurm.steps import Report, Steps, job_folder
from provision.remote.shell import Shell

# How long a keeper may take to start.
KEEPER_SECONDS = 30


class Preparation:
    """Probes the nodes through Slurm, opens a way to log in, and then knows the nodes' folders."""

    def __init__(
        self,
        spec: SlurmSpec,
        context: ProviderContext,
        slurm: Slurm,
        jobs: Sequence[SlurmJob],
        folder_name: str,
    ) -> None:
        """The cluster's first job comes first in `jobs`."""
        self._spec, self._context, self._slurm = spec, context, slurm
        self._jobs, self._folder_name = jobs, folder_name
        self._ssh, self._progress = slurm.shell.ssh, context.progress
        self._recorded = [*context.record.nodes, *context.record.former]
        self._in_home = f"{slurm.home}/{folders.IN_HOME}/{folder_name}"
        self._reports: dict[str, Report] = {}
        self._ready: list[Host] = []
        self._shift = self._recorded[0].host.port_shift if self._recorded else None

    def run(self) -> tuple[list[Host], dict[str, str]]:
        """Return the hosts that are ready, and why each other host is not."""
        failures: dict[str, str] = {}
        with self._progress.phase("Entering the nodes"):
            for job in self._jobs:
                found = self._enter(job)
                self._ready += found.hosts
                failures |= found.failures
        if not self._ready:
            name, reason = next(iter(failures.items()))
            raise ProvisionError(
                f"no node of job {self._jobs[0].id} can be used; {name}: {reason}",
                hint="Check `provider.ssh`, `provider.interface` and `provider.modules`.",
            )
        diskless = [host.name for host in self._ready if "scratch" not in self._reports[host.name]]
        if diskless and not (self._spec.base_dir or self._recorded):
            place = folders.base_dir(self._spec, diskless[0], self._reports[diskless[0]])
            self._progress.warn(
                f"{diskless[0]} has no disk to write on, so its data goes in {place}"
            )
        return self._ready, failures

    def with_folders(self, node: Node) -> Node:
        """Return the node with its folders. Runs and installs have one path on all nodes."""
        # Scratch folders may differ between jobs and between nodes, and the links here do not.
        links = job_folder(self._context.name, self._jobs[0].id)
        route = node.host.route
        for known in self._recorded:
            if (
                known.name == node.name
                and route
                and known.host.route
                and known.host.route.job == route.job
            ):
                return replace(node, root=known.root, installs=known.installs, runs=known.runs)
        base_dir = folders.base_dir(self._spec, node.name, self._reports[node.name])
        return replace(
            node,
            root=f"{base_dir.rstrip('/')}/{self._folder_name}",
            # Each node gets its own, as the cluster's folder may be shared but lack `flock`.
            installs=self._shared_installs() or f"{links}/node/.installs",
            runs=f"{links}/cluster/runs",
        )

    def create_folders(self, node: Node) -> None:
        """Make the node's folders, and the files that tell commands of the job."""
        hosts = {host: self._reports[host.name] for host in self._ready}
        words, stdin = folders.folders_command(
            self._spec, self._context.name, self._jobs[0].id, node, hosts
        )
        done = Shell(self._ssh, node.host.route).run(*words, stdin=stdin)
        if done.returncode:
            raise ProvisionError(
                f"cannot make the cluster's folder on {node.name}: {done.stderr.strip()}",
                hint="Set `provider.base_dir` to a folder that you can write in.",
            )

    def _shared_installs(self) -> str | None:
        if self._recorded:
            return self._recorded[0].installs
        first = self._ready[0].name
        if folder := self._spec.install_dir:
            folder = folders.expanded("install_dir", folder, first, self._reports[first])
            return f"{folder.rstrip('/')}/{self._folder_name}/installs"
        if not all("shared" in self._reports[host.name] for host in self._ready):
            return None
        try:
            return folders.expanded("install_dir", f"{self._in_home}/installs", first, {})
        except InputError:
            # The products' scripts could not handle the home's path.
            return None

    def _enter(self, job: SlurmJob) -> Logins:
        steps = Steps(self._slurm, job, self._context.name)
        reports = self._probe(job, steps)
        self._reports |= reports
        failures = {name: each["error"] for name, each in reports.items() if "error" in each}
        addresses = {grant.name: grant.address for grant in self._slurm.grants(job)}
        via = self._slurm.shell.route
        hosts = [
            replace(
                host,
                route=Route(
                    addresses[host.name], self._slurm.login, via=via, transient=True, job=job.id
                ),
                address=reports[host.name].get("address"),
            )
            for host in self._slurm.hosts_of(job)
            if host.name not in failures
        ]
        if not hosts:
            return Logins(failures=failures)
        if self._shift is None:
            partial = [reports[host.name] for host in hosts if host.partly_reserved]
            # A later `up` may add any built-in service.
            products = [*catalog().values(), *self._context.products]
            self._shift = _choose_shift(job, partial, products) if partial else 0
        found = self._log_in(job, [replace(h, port_shift=self._shift) for h in hosts], steps)
        return replace(found, failures=failures | found.failures)

    def _probe(self, job: SlurmJob, steps: Steps) -> dict[str, Report]:
        spec = self._spec
        # The nodes share the home if they see this folder. A full home is no failure.
        self._slurm.run('mkdir -p "$1"', self._in_home)

        def probe(nodes: Sequence[str], patience: int) -> dict[str, Report]:
            arguments = self._in_home, spec.interface or "", " ".join(spec.modules)
            variables = folders.variables_in(spec)
            return steps.run("probe", nodes, str(patience), *arguments, *variables, login=True)

        def without_keeper(reports: Mapping[str, Report]) -> list[str]:
            return [name for name, each in reports.items() if not each.keys() & {"keeper", "error"}]

        reports = probe(job.node_names, 0 if spec.job or self._recorded else KEEPER_SECONDS)
        if lacking := without_keeper(reports):
            steps.start_keeper(lacking)
            reports |= probe(lacking, KEEPER_SECONDS)
        failed = {"error": "the step that has to last as long as the job did not start"}
        return reports | dict.fromkeys(without_keeper(reports), failed)

    def _log_in(self, job: SlurmJob, hosts: Sequence[Host], steps: Steps) -> Logins:
        way = self._spec.ssh
        known = [n.host for n in self._recorded if n.host.route and n.host.route.job == job.id]
        has_own = any(host.route and host.route.own_sshd for host in known)
        is_partial = any(host.partly_reserved for host in hosts)
        open_hosts = {host.name for host in hosts if logins.is_open(self._reports[host.name])}
        if open_hosts and not (is_partial or known):
            self._progress.warn("every account may log in to the nodes, so they count as shared")
        hosts = [replace(h, partly_reserved=True) if h.name in open_hosts else h for h in hosts]
        # With two jobs of one user on a node, the site's sshd may put a login in either job.
        if way == "site" or (way == "auto" and not (has_own or is_partial)):
            folder = job_folder(self._context.name, job.id)
            by_site = logins.by_site(self._ssh, hosts, self._reports, folder)
            runs_own = any("port" in self._reports[host.name] for host in hosts)
            if way == "site" or not (by_site.failures or runs_own):
                return by_site
            for reason in list(by_site.failures.values())[:1]:
                self._progress.note(f"Running our own sshd in job {job.id}, as {reason}")
        return logins.by_own(self._ssh, hosts, steps, ports.SSHD_PORT + (self._shift or 0))


def _choose_shift(job: SlurmJob, reports: Sequence[Report], products: Sequence[Product]) -> int:
    # An sshd of this cluster may have claimed a shift already.
    for report in reports:
        if (claimed := int(report.get("port", 0)) - ports.SSHD_PORT) in ports.SHIFTS:
            return claimed
    listening = {int(port, 16) for report in reports for port in report["listening"].split()}
    described = (each.description.get("ports", {}).values() for each in products)
    numbers = {p if isinstance(p, int) else p["number"] for each in described for p in each}
    return ports.choose_shift(job.id, numbers, listening)


@dataclass(frozen=True)
class SlurmHosts(ReservedHosts):
    preparation: Preparation

    def prepare(self, *, force_deploy: bool) -> tuple[list[Host], dict[str, str]]:
        return self.preparation.run()
