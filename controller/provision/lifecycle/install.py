"""Run the roles, and then the user's playbooks, on the cluster's inventory."""

from provision import inventory, paths
from provision.collection import SITE
from provision.errors import ProvisionError
from provision.lifecycle.supplies import fetch_jdk
from provision.runner import Outcome, run_playbook
from provision.tenancy import Tenancy


def install(tenancy: Tenancy) -> None:
    spec, progress = tenancy.spec, tenancy.progress
    _write_inventory(tenancy)
    tenancy.store.log.unlink(missing_ok=True)
    changes = 0
    if spec.services.chosen:
        titles = ", ".join(service.product.title for service in spec.services.chosen)
        with progress.phase(f"Installing and starting {titles}"):
            outcome = _run(tenancy, SITE)
            while not outcome.succeeded and _supply_missing_jdks(tenancy, outcome):
                _write_inventory(tenancy)
                outcome = _run(tenancy, SITE)
            _require_success(tenancy, outcome, "the installation")
            changes += outcome.changes
    for playbook in spec.playbooks:
        with progress.phase(f"Running {playbook.name}"):
            outcome = _run(tenancy, str(playbook))
            _require_success(tenancy, outcome, playbook.name)
            changes += outcome.changes
    if (spec.services.chosen or spec.playbooks) and not changes:
        progress.note("Nothing had to change.")


def _write_inventory(tenancy: Tenancy) -> None:
    text = inventory.render(tenancy.state, tenancy.provider.ssh).static()
    paths.write_atomically(tenancy.store.inventory, text)


def _run(tenancy: Tenancy, playbook: str) -> Outcome:
    store, nodes = tenancy.store, len(tenancy.state.nodes)
    return run_playbook(
        playbook, store.inventory, nodes=nodes, log=store.log, progress=tenancy.progress
    )


def _supply_missing_jdks(tenancy: Tenancy, outcome: Outcome) -> bool:
    """Only the java role can tell that a node needs an archive, and most never do."""
    missing = {
        (result["missing"]["version"], result["missing"]["architecture"])
        for result in outcome.results.get("provision.cluster.jdk", [])
        if "missing" in result
    } - {(jdk.version, jdk.architecture) for jdk in tenancy.state.jdks}
    fetched = [fetch_jdk(tenancy.spec, *needed, tenancy.progress) for needed in sorted(missing)]
    tenancy.update(jdks=(*tenancy.state.jdks, *fetched))
    return bool(fetched)


def _require_success(tenancy: Tenancy, outcome: Outcome, what: str) -> None:
    if not outcome.succeeded:
        raise ProvisionError(
            "\n".join([f"{what} failed", *outcome.failures]),
            hint=f"Ansible's whole output is in {tenancy.store.log}.",
        )
