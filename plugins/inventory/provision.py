# SPDX-License-Identifier: GPL-3.0-or-later
# GNU General Public License v3.0 or later, in the words that ansible-test looks for.
from __future__ import annotations

DOCUMENTATION = """
name: provision
short_description: The nodes of a live provision cluster
description:
  - Asks C(provision inventory), so a cluster whose job has ended is an error and not a list of
    someone else's nodes.
  - The file's name must end in C(provision.yml) or C(provision.yaml).
author: The provision maintainers (!UNKNOWN)
extends_documentation_fragment:
  - ansible.builtin.constructed
options:
  plugin:
    description: Marks the file as this plugin's.
    type: str
    required: true
    choices: [provision.cluster.provision]
  cluster:
    description: The cluster's name. Without it, C(provision) finds one as its commands do.
    type: str
    env:
      - name: PROVISION_CLUSTER
  command:
    description: The C(provision) program, found on the C(PATH) or beside Ansible's Python.
    type: str
    default: provision
"""

EXAMPLES = """
# terasort.provision.yml
plugin: provision.cluster.provision
cluster: terasort
"""

import json
import os
import shutil
import subprocess
import sysconfig
from typing import Any

from ansible.errors import AnsibleParserError
from ansible.plugins.inventory import BaseInventoryPlugin, Constructable


class InventoryModule(BaseInventoryPlugin, Constructable):
    NAME = "provision.cluster.provision"

    def verify_file(self, path: str) -> bool:
        return super().verify_file(path) and path.endswith(("provision.yml", "provision.yaml"))

    def parse(self, inventory: Any, loader: Any, path: str, cache: bool = True) -> None:
        super().parse(inventory, loader, path, cache)
        self._read_config_data(path)
        groups = self._ask()
        hosts = groups.pop("_meta")["hostvars"]
        for name, group in groups.items():
            inventory.add_group(name)
            for host in group.get("hosts", ()):
                inventory.add_host(host, group=name)
        shared, strict = groups["all"]["vars"], self.get_option("strict")
        for key, value in shared.items():
            inventory.set_variable("all", key, value)
        for host, own in hosts.items():
            for key, value in own.items():
                inventory.set_variable(host, key, value)
            variables = shared | own
            self._set_composite_vars(self.get_option("compose"), variables, host, strict)
            self._add_host_to_composed_groups(self.get_option("groups"), variables, host, strict)
            self._add_host_to_keyed_groups(self.get_option("keyed_groups"), variables, host, strict)

    def _ask(self) -> dict[str, Any]:
        command, cluster = self.get_option("command"), self.get_option("cluster")
        places = os.pathsep.join([*os.get_exec_path(), sysconfig.get_path("scripts")])
        program = shutil.which(command, path=places)
        if not program:
            raise AnsibleParserError(f"cannot find {command}; install it, or set `command`")
        arguments = [program, "inventory", *([f"--cluster={cluster}"] if cluster else [])]
        done = subprocess.run(arguments, capture_output=True, text=True, check=False)
        if done.returncode:
            raise AnsibleParserError(done.stderr.strip())
        # Text from a plugin is never a template, so it needs no mark.
        return dict(json.loads(done.stdout, object_hook=lambda d: d.get("__ansible_unsafe", d)))
