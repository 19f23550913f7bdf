"""The pool's settings, with a stand-in for its program and no daemon."""

import json
import os
import shutil
import tempfile
from pathlib import Path

import pytest

POOL = {"htcondor_master": [1], "htcondor_workers": [2]}
KEY = "0123456789abcdef"


@pytest.fixture
def tmp_path():
    """One that another account than root can enter."""
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o755)
        yield Path(name)


@pytest.mark.skipif(shutil.which("condor_master", path="/usr/sbin"), reason="it is installed")
def test_a_node_without_htcondor_is_told_what_it_lacks(play):
    assert "HTCondor needs `condor_master`, which n1 lacks" in play("htcondor", POOL, fails=True)
    assert play.files() == {}


@pytest.mark.slow
def test_a_change_concerns_only_the_daemons_that_read_it(play, monkeypatch):
    program = play.folder / "release/sbin/condor_master"
    program.parent.mkdir(parents=True)
    program.touch(0o755)
    monkeypatch.setenv("PATH", f"{program.parent}:{os.environ['PATH']}")
    play.variables |= {"htcondor_state": "stopped", "htcondor_secret_file": "key"}
    if os.getuid() == 0:
        play.write("key", KEY.encode())
        assert "runs no job of root's" in play("htcondor", POOL, fails=True)
        play.variables |= {"provision_user": "nobody"}

    def fingerprints(key, **knobs):
        play.write("key", key.encode())
        assert key not in play("htcondor", POOL, "--diff", htcondor_config={"condor_config": knobs})
        records = (json.loads(play.files()[f"n{n}/htcondor/deployment.json"]) for n in (1, 2))
        return [each["fingerprint"] for record in records for each in record["daemons"].values()]

    manager, startd = fingerprints(KEY)
    tuned = fingerprints(KEY, num_cpus=9, DAGMAN_MAX_JOBS_IDLE=5)
    assert (tuned[0], tuned[1] == startd) == (manager, False)
    assert b"\nNUM_CPUS = 9\n" in play.files()["n2/htcondor/conf/condor_config.conf"]
    holders = [name for name, content in play.files().items() if KEY.encode() in (content or b"")]
    assert sorted(holders) == [f"n{n}/htcondor/conf/keys/POOL" for n in (1, 2)]
    assert {(play.folder / "nodes" / name).stat().st_mode & 0o777 for name in holders} == {0o600}
    assert {manager, startd}.isdisjoint(fingerprints(KEY[::-1]))
