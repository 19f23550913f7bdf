from __future__ import annotations

DOCUMENTATION = """
name: plan
short_description: What a product runs on this host, and with how much
description:
  - Returns C(daemons), each with its C(heap_mb), its C(jvm_options) and, if it runs jobs, the
    C(memory_mb) and C(cores) that it offers. Every product that the inventory puts on the
    host gets its share.
  - Also returns the C(java) versions that will do, best first, and the least C(python).
author: The provision maintainers
options:
  _terms:
    description: The name of a role.
    required: true
"""

EXAMPLES = """
- name: Show Hadoop's part of this host
  ansible.builtin.debug:
    msg: "{{ lookup('provision.cluster.plan', 'hadoop') }}"
"""

from typing import Any

from ansible.errors import AnsibleError
from ansible.plugins.lookup import LookupBase

from ..plugin_utils.catalog import Daemon, Product, catalog
from ..plugin_utils.sizing import share


class LookupModule(LookupBase):
    def run(self, terms: list[str], variables: dict[str, Any], **kwargs: Any) -> list[Any]:
        self._variables = variables
        node = variables["provision_node"]
        daemons = [daemon for product in catalog().values() for daemon in self._daemons(product)]
        try:
            shares = list(
                zip(daemons, share(daemons, node["memory_mb"], node["cores"]), strict=True)
            )
        except ValueError as error:
            raise AnsibleError(f"too little memory: {error}") from None
        options = self._value("__common_daemon_options")
        return [
            {
                "daemons": {
                    daemon.name: {**sizes, "jvm_options": f"-Xmx{sizes['heap_mb']}m {options}"}
                    for daemon, sizes in shares
                    if daemon.product == name
                },
                **self._requirements(catalog()[name]),
            }
            for name in terms
        ]

    def _value(self, name: str, default: Any = None) -> Any:
        return self._templar.template(self._variables.get(name, default))

    def _daemons(self, product: Product) -> list[Daemon]:
        groups = [
            daemon.group
            for daemon in product.daemons
            if self._value(f"{product.name}_{daemon.group}_group", f"{product.name}_{daemon.group}")
            in self._variables["group_names"]
        ]
        return product.daemons_in(groups, self._value(f"{product.name}_mode", product.default_mode))

    def _requirements(self, product: Product) -> dict[str, Any]:
        version = str(self._value(f"{product.name}_version"))
        series = product.series_of(version)
        if not series:
            raise AnsibleError(f"{product.title} {version} is too old for this role")
        java = self._value(f"{product.name}_java_version")
        return {"java": [int(java)] if java else series.java, "python": series.python}
