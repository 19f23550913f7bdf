"""Installed the two ways that users install it, and run away from the checkout."""

import subprocess
import sys

import pytest

from support import ROOT, Provision

pytestmark = pytest.mark.slow


def wheel_from_sdist(folder):
    subprocess.run([sys.executable, "-m", "build", "--outdir", folder, ROOT], check=True)
    return next(folder.glob("*.whl"))


def last_commit(folder):
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("package", [wheel_from_sdist, last_commit])
def test_up_runs_outside_the_checkout(package, tmp_path):
    environment = tmp_path / "venv"
    subprocess.run([sys.executable, ROOT / ".dev/make-venv.py", environment], check=True)
    subprocess.run([environment / "bin/pip", "install", "-q", package(tmp_path)], check=True)

    with Provision(tmp_path, program=environment / "bin/provision") as provision:
        provision("init", "example.yml")
        provision.write(
            "name: w\nresources: {worker: 1}\nservices: {cassandra: {source: registry}}"
        )
        provision("up")
        assert provision.json("check")["cassandra"]["passed"]
