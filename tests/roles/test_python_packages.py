import json
import subprocess

import pytest

from unit.archives.fakes import wheel

pytestmark = pytest.mark.slow


@pytest.fixture
def spark(play, archive, monkeypatch):
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(play.folder))
    play.variables |= {"spark_archive": archive("spark", "4.3.0"), "spark_state": "stopped"}
    groups = {"spark_master": [1], "spark_workers": [2]}
    return lambda *packages, **more: play(
        "spark", groups, spark_python_packages=list(packages), **more
    )


def can_import(play, host, module):
    script = '. ./spark-env.sh; "$PYSPARK_PYTHON" -c "import $1"'
    conf = play.folder / f"nodes/{host}/spark/conf"
    return not subprocess.run(["sh", "-c", script, "sh", module], cwd=conf).returncode


def test_packages_come_and_go(play, spark):
    def worker():
        return json.loads(play.files()["n2/spark/deployment.json"])["daemons"]["worker"]

    wheel(play.folder, "listed")
    mine = wheel(play.folder, "mine").name
    spark("listed>=1", mine)
    assert all(can_import(play, host, "listed, mine") for host in ("n1", "n2"))
    assert spark("listed>=1", mine).count("changed=0") == 2

    before = worker()["fingerprint"]
    spark(mine)
    assert (can_import(play, "n2", "mine"), can_import(play, "n2", "listed")) == (True, False)
    assert worker()["fingerprint"] != before
    assert not [path for path in play.files() if "listed" in path]


def test_a_misspelt_package_changes_nothing(play, spark):
    assert "pip finds no 'nunpy'" in spark("nunpy", fails=True)
    assert not play.files()
