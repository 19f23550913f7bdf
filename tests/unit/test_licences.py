"""Ansible's controller code is GPL, so what imports it is too, and nothing else may be."""

import grimp

from support import ROOT

PLUGINS = "ansible_collections.provision.cluster.plugins"
MARK = "# SPDX-License-Identifier: GPL-3.0-or-later\n"


def test_exactly_the_files_that_import_ansibles_controller_code_are_marked():
    graph = grimp.build_graph("provision", PLUGINS, include_external_packages=True, cache_dir=None)
    direct = {
        module
        for module in graph.find_modules_that_directly_import("ansible")
        for line in graph.get_import_details(importer=module, imported="ansible")
        # This part of Ansible is under the BSD licence.
        if "ansible.module_utils" not in line["line_contents"]
    }
    bound = direct.union(*map(graph.find_downstream_modules, direct))

    marked = {
        ".".join([PLUGINS, *file.relative_to(ROOT / "plugins").with_suffix("").parts])
        for file in ROOT.glob("plugins/**/*.py")
        if file.read_text().startswith(MARK)
    }
    assert marked == bound
