# SPDX-License-Identifier: GPL-3.0-or-later
"""Plan every host's work, and leave it in files for the steps."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, partial

from ansible.utils.display import Display

from ..module_utils import folder
from ..module_utils.steps import run
from ..plugin_utils import calls, distributions, inputs, planner
from ..plugin_utils.catalog import Product
from ..plugin_utils.deployment import Deployment
from ..plugin_utils.hosts import Host, Inventory
from ..plugin_utils.install_sources import Files
from ..plugin_utils.members import Member
from ..plugin_utils.plan_action import PlanAction
from ..plugin_utils.sources import name_of
from ..plugin_utils.work import HostWork, Work, call

# The name under which a guest's firewall is planned and recorded.
GUEST = "guest"
_NODE_KEYS = ("host", "ip", "python", "base_dir", "install_dir")


def _numbers(steps: set[str], prefix: str) -> list[int]:
    return sorted(int(step.removeprefix(prefix)) for step in steps if step.startswith(prefix))


class ActionModule(PlanAction):
    def act(self, services: Sequence[str] | None, is_site: bool, again: bool = False) -> None:
        self._is_site, self._is_again = is_site, again
        inventory = self.inventory(self.folder.planned() if again else self.folder.take_gathered())
        products = planner.in_order(services, inventory.products)
        self._planned: dict[str, dict[str, Work]] = {host.name: {} for host in inventory.acted_on}
        for host in inventory.gathered.values():
            self._complete(host)
        for product in () if is_site else products:
            self._require_hosts(product, inventory)
        files = cache(lambda place: Files(cache(partial(self.find, place))))
        plan = planner.Planner(
            inventory, lambda h: files(h.get("inventory_dir")), Display().warning
        )
        try:
            members = plan.check(products)
            for product in products:
                for member in (each for each in members if each.product is product):
                    plan.deploy(member, partial(self._add, member))
                # A later service may build on this one.
                plan.refuse()
        except planner.RefusedError as error:
            self.result["needed_jdks"] = error.needed_jdks
            raise
        names = [*(product.name for product in products), GUEST]
        works = [work for each in self._planned.values() for work in each.values()]
        steps = {step for work in works for step in work.calls}
        # A node that joins fails if one that it fetches from is still restarting.
        stages = _numbers(steps, "start_")
        stops = [f"{calls.STOP_STAGE}{number}" for number in _numbers(steps, calls.STOP_STAGE)]
        self._save(inventory, names, may_detach="join" not in steps and not stages)
        installs_jdks = any(self._installs_jdk(member) for member in members)
        will_configure = is_site or self._matches_tags(names[0], "configure")
        self.result |= {
            "has_archives": any(work.archives for work in works),
            "archive_hosts": self._archive_hosts(inventory),
            "installs_jdks": installs_jdks,
            "before_configure": installs_jdks or not will_configure,
            "before_run": [*stops, *filter(steps.__contains__, calls.BEFORE_RUN)],
            "join": "join" in steps,
            "stages": stages,
            "finalize": "finalize" in steps,
        }

    def _complete(self, host: Host) -> None:
        """Add to a host's facts what has happened since they were gathered, or would have."""
        if not (node := host.node) or "base_dir" not in node:
            return
        node["distribution"] = distributions.distribution(*node["os_release"])
        if not (self._is_again or self._task.check_mode):
            return
        earlier = self.folder.work(host.name)
        works = (
            earlier.services if earlier and earlier.node.get("base_dir") == node["base_dir"] else {}
        )
        for name, work in works.items():
            if self._is_again:
                node["installs"] += [f"{node['install_dir']}/{name_of(a)}" for a in work.archives]
            elif work.deployment:
                node["deployments"][name] = work.deployment
        for version, outcome in self.folder.outputs(host.name).get("jdks", {}).items():
            if outcome["home"]:
                node["system_jdks"][version] = outcome["home"]
            else:
                node.setdefault("failed_jdks", {})[version] = outcome["reason"]

    def _require_hosts(self, product: Product, inventory: Inventory) -> None:
        """Refuse a role that has no hosts at all, and warn of one that has none in this play."""
        if not inventory.acted_on or inventory.clusters(product):
            return
        first, variable = inventory.acted_on[0], f"{product.name}_{product.groups[0]}_group"
        groups = (f"{product.name}_{group}" for group in (*product.groups, "clients"))
        members = {name for group in groups for name in first.hosts_in(group)}
        hostvars = self.variables["hostvars"]
        # Other hosts may have groups of their own.
        if not members and (
            variable in hostvars[first.name]
            or not any(variable in hostvars[name] for name in inventory.groups["all"])
        ):
            raise ValueError("\n".join(inputs.group_problems(product, first)))
        if members.isdisjoint(self.variables["ansible_play_hosts_all"]):
            Display().warning(f"no host of this play is in a group of the role {product.name}")

    def _add(self, member: Member, deployment: Deployment | None) -> None:
        name, is_pretended = member.product.name, self._task.check_mode
        work = calls.work_for(member, deployment, is_pretended=is_pretended)
        if is_pretended and deployment:
            work.deployment = folder.summary(deployment.record)
        if not (self._is_site or member.common["wait"]):
            for step in work.calls.keys() & {"wait", "finalize"}:
                work.calls[f"{step}_later"] = work.calls.pop(step)
        work.calls = {step: each for step, each in work.calls.items() if self._is_due(name, step)}
        if not self._is_selected(name, "install"):
            work.archives = []
        self._planned[member.host.name][name] = work

    def _is_due(self, service: str, step: str) -> bool:
        tag = calls.TAGS.get(step, "run")
        # A second plan comes after the accounts and the packages.
        return self._is_selected(service, tag) and not (self._is_again and tag == "install")

    def _is_selected(self, service: str, tag: str) -> bool:
        """Whether to plan a service's step. Ansible selects a role's tasks, but not the site's."""
        return not self._is_site or self._matches_tags(service, tag)

    def _matches_tags(self, service: str, tag: str) -> bool:
        inherited = set(self._task.tags) - {"always", "install"}
        tags = {service, tag, "all", "tagged", *inherited}
        wanted, skipped = (self.variables[f"ansible_{each}_tags"] for each in ("run", "skip"))
        return not tags.isdisjoint(wanted) and tags.isdisjoint(skipped)

    def _installs_jdk(self, member: Member) -> bool:
        """Whether the node installs a JDK's package. Only installing one tells its home."""
        is_installed = (
            self._is_selected(member.product.name, "install") and member.state != "absent"
        )
        return bool(
            is_installed and member.jdk and member.jdk.package and not self._task.check_mode
        )

    def _save(self, inventory: Inventory, names: list[str], *, may_detach: bool) -> None:
        for host in inventory.gathered.values():
            node, planned = host.facts, self._planned.get(host.name, {})
            is_guest = host.name in self._planned and host.get("provision_guest")
            if is_guest and node.get("firewall") and self._is_selected(GUEST, "run"):
                # It has no ports to guard, but must mark the calls of its other accounts.
                rules = {"user": "", "hosts": [], "accounts": [node["user"], node["person"]]}
                planned[GUEST] = Work({"run": [call(run.guard, node["base_dir"], GUEST, rules)]})
            earlier = self.folder.work(host.name) or HostWork({})
            # An earlier batch may have left its wait for later.
            replaced = names if host.name in self._planned else ()
            kept = {name: work for name, work in earlier.services.items() if name not in replaced}
            facts = earlier.node | {key: node[key] for key in _NODE_KEYS if key in node}
            self.folder.save_work(host.name, HostWork(facts, kept | planned, names, may_detach))

    def _archive_hosts(self, inventory: Inventory) -> list[dict[str, object]]:
        """Return a node that holds each archive that others lack, where there is one."""
        lacked = {
            name_of(archive)
            for host, works in self._planned.items()
            if not (self._task.check_mode or inventory[host].facts.get("reads_our_files"))
            for work in works.values()
            for archive in work.archives
        }
        archive_hosts: list[dict[str, object]] = []
        for name in filter(inventory.gathered.__contains__, inventory.groups["all"]):
            if held := lacked.intersection(inventory[name].facts.get("archives", ())):
                archive_hosts.append({"host": name, "installs": sorted(held)})
                lacked -= held
        return archive_hosts
