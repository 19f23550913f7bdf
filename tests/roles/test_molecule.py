"""Each scenario in molecule/, on the lab's nodes."""

import os

import pytest

from support import ROOT, SCRIPTS

pytestmark = [pytest.mark.lab, pytest.mark.slow]

SCENARIOS = sorted(file.parent.name for file in ROOT.glob("molecule/*/molecule.yml"))
WITHOUT_DAEMONS = {"java", "mpi", "service"}


@pytest.mark.parametrize(
    "scenario",
    [
        name if name in WITHOUT_DAEMONS else pytest.param(name, marks=pytest.mark.daemons)
        for name in SCENARIOS
    ],
)
def test_scenario(lab, scenario, tmp_path):
    lab.reset()
    env = {"PATH": f"{SCRIPTS}:{os.environ['PATH']}", "MOLECULE_EPHEMERAL_DIRECTORY": str(tmp_path)}
    done = lab.run("molecule", "test", "--scenario-name", scenario, cwd=ROOT, env=os.environ | env)
    assert done.returncode == 0, done.stdout + done.stderr
