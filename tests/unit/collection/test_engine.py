"""The engine names no service, and evaluates only a description's own text."""

import re

import jinja2
import pytest
from ansible_collections.provision.cluster.plugins.plugin_utils.catalog import catalog
from ansible_collections.provision.cluster.plugins.plugin_utils.expressions import Scope

from support import ROOT

# What belongs to one product is in a folder named `services`.
ENGINE = sorted(
    str(file.relative_to(ROOT))
    for folder in ("plugins", "playbooks", "roles/common")
    for file in (ROOT / folder).rglob("*")
    if file.is_file()
    and {"services", "__pycache__"}.isdisjoint(file.relative_to(ROOT).parts)
    and file.suffix != ".md"
)
# A JDK is something that the engine installs for any service.
NAMES = [name for name in catalog() if name != "java"] + ["hdfs", "yarn", "condor", "openmpi"]


def test_no_file_of_the_engine_has_the_name_of_a_service():
    pattern = re.compile(rf"(?<![a-z])({'|'.join(NAMES)})", re.IGNORECASE)
    assert len(ENGINE) > 80
    assert [name for name in ENGINE if pattern.search(name + (ROOT / name).read_text())] == []


def test_a_value_that_looks_like_a_template_stays_text():
    scope = Scope({"given": "{{ 1 + 1 }}"})
    scope.declare({"passed_on": "{{ given }}"})
    assert scope.evaluate(["{{ passed_on }}", "a {{ passed_on }}"]) == [
        "{{ 1 + 1 }}",
        "a {{ 1 + 1 }}",
    ]


def test_one_expression_keeps_its_type_and_null_is_empty_in_text():
    scope = Scope({"ports": {"update": 7}, "nothing": None})
    given = ["{{ ports.update }}", "{{ nothing }}", "a{{ nothing }}", "{{ 1 }}{{ 2 }}"]
    assert scope.evaluate(given) == [7, None, "a", "12"]


def test_a_missing_value_is_an_error_only_where_it_is_used():
    scope = Scope({"hosts": []})
    scope.declare({"first": "{{ hosts[0].address }}"})
    assert scope.evaluate("{{ first if hosts else 'none' }}") == "none"
    assert scope.evaluate({"when": "{{ hosts }}", "then": "{{ first }}"}) is None
    for text in ("{{ first }}", "at {{ first }}", "{{ misspelt }}"):
        with pytest.raises(jinja2.UndefinedError):
            scope.evaluate(text)
