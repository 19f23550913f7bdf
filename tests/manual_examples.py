"""Check that the product takes a code block of the manual, without running the block."""

import ast
import inspect
import re
import subprocess
import zipfile

import provision
from editor import MODELS, as_data, complaints, load
from own_services import project
from provision.experiments.sweeps.spec import SweepSpec
from support import ROOT
from typed import parse

# What a block that shows only some keys is laid over.
LEAST = {
    "cluster": {"name": "a", "resources": "{master: 1, worker: 2}"},
    "sweep": {"name": "a", "run": "ls"},
    "benchmark": {"title": "a", "run": "ls"},
}
PEGASUS = {"workflow.yml", "replicas.yml", "transformations.yml"}


def check_yaml(block, tmp_path):
    data = as_data(block.text)
    if block.text.startswith("# store/service.yml"):
        least = "" if "daemons" in data else "daemons: {server: {command: [sleep, 1]}}\n"
        (tmp_path / "service.yml").write_text(block.text + least, encoding="utf-8")
        for name in re.findall(r"[\w.]+\.j2", block.text):
            (tmp_path / name).touch()
        load("service", tmp_path / "service.yml")
        assert complaints("service", block.text + least) == []
        return
    if "pegasus" in data:
        (tmp_path / "shown").write_text(block.text, encoding="utf-8")
        assert provision.Workflow.from_file(tmp_path / "shown").plan().jobs
        return
    if isinstance(data, list) and "select" in data[0]:
        (tmp_path / "shown").write_text(block.text, encoding="utf-8")
        assert load("limits", tmp_path / "shown").root
        assert complaints("limits", block.text) == []
        return
    if isinstance(data, list):
        roles = [role for play in data for role in play["roles"]]
        assert all((ROOT / "roles" / r.removeprefix("provision.cluster.")).is_dir() for r in roles)
        return
    kind = max(LEAST, key=lambda kind: len(data.keys() & MODELS[kind].model_fields))
    least = [f"{key}: {value}\n" for key, value in LEAST[kind].items() if key not in data]
    text = "".join([*least, block.text])
    for name in ["cluster.yml", *re.findall(r"\w[\w./-]+\.(?:yml|xml|properties|whl)\b", text)]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("<configuration/>" if name.endswith(".xml") else "")
        if name.endswith(".whl"):
            with zipfile.ZipFile(tmp_path / name, "w") as wheel:
                wheel.writestr("mine-1.0.dist-info/WHEEL", "")
    if "from: store/" in text:
        project(tmp_path, "store")
    (tmp_path / "shown").write_text(text, encoding="utf-8")
    load(kind, tmp_path / "shown")
    assert complaints(kind, text) == []


def check_shell(block):
    subprocess.run(["sh", "-n"], input=block.text, text=True, check=True)
    for line in block.text.replace("\\\n", "").splitlines():
        if ours := re.search(r"(?:^|\.venv/bin/|enter |\$\()(provision .*?)(?:\)\"|$)", line):
            parse(ours[1])
        for target in re.findall(r"^(?:\w+=\S+ )*make ([\w-]+)", line):
            rules = re.findall(r"^([\w -]+):(?!=)", (ROOT / "Makefile").read_text(), re.MULTILINE)
            assert target in " ".join(rules).split()


def check_python(block):
    tree = ast.parse(block.text)
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and node.module == "provision":
            assert {alias.name for alias in node.names} <= set(provision.__all__)
        if not isinstance(node, ast.Call):
            continue
        keywords = {each.arg: None for each in node.keywords}
        match ast.unparse(node.func).split("."):
            case [*_, "cluster", method]:
                inspect.signature(getattr(provision.Cluster, method)).bind(
                    0, *node.args, **keywords
                )
            case ["workflow", method]:
                inspect.signature(getattr(provision.Workflow, method)).bind(
                    0, *node.args, **keywords
                )
            case [kind, method] if kind in provision.__all__:
                inspect.signature(getattr(getattr(provision, kind), method)).bind(
                    *node.args, **keywords
                )
            case ["Sweep"]:
                assert keywords.keys() <= {"progress", *SweepSpec.model_fields}
