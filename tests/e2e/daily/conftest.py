from pathlib import Path

import pytest

from support import Provision

JOBS = Path(__file__).parent / "jobs"

PROVIDERS = {
    "lab": "{type: oar, frontend: frontend, walltime: 2h, image: debian12-min, vlan: routed}",
    "local": "{memory: 5G}",
}
FILE = """\
# Comments stay.
name: daily
provider: PROVIDER
resources:
  master: 1
  worker: 2   # two
  desk: 1
services:
  hadoop:
    source: registry
    clients: desk
    env: {GREETING: "it's $HOME"}
    jvm_options: [-Dours=1]
    files: {capacity-scheduler: queues.xml}
    config:
      # Small, so that a small file has several.
      hdfs-site: {dfs.blocksize: 1048576}
      core-site: {fs.s3a.secret.key: hunter2-of-the-file}
  spark: {source: registry, mode: MODE, clients: desk, python_packages: [ipython, cowsay]}
  cassandra: {source: registry, jvm_options: [-Dours=1]}
"""
MISLEADING = [
    "LC_ALL=C",
    *(f"{name}_HOME=/wrong" for name in ("JAVA", "HADOOP", "SPARK", "CASSANDRA")),
    *(f"{name}_CONF_DIR=/wrong" for name in ("HADOOP", "YARN", "SPARK")),
]
QUEUES = """<configuration>
  <property><name>yarn.scheduler.capacity.maximum-applications</name><value>77</value></property>
</configuration>"""
BUILD = """
cd "$1"
mkdir lib hadoop spark
javac -d lib Shout.java
javac -proc:none -cp "lib:$(hadoop classpath)" -d hadoop Count.java Echo.java
javac -proc:none -cp "lib:$SPARK_HOME/jars/*" -d spark Sum.java
mkdir jars
jar cf jars/shout.jar -C lib .
jar cfe "jars/word count.jar" Count -C hadoop .
jar cf jars/sum.jar -C spark .
"""


@pytest.fixture(
    scope="package",
    params=[
        pytest.param("lab", marks=[pytest.mark.lab, pytest.mark.slow]),
        pytest.param("local", marks=pytest.mark.slow),
    ],
)
def daily(request, tmp_path_factory):
    """In the lab: in a VLAN behind the frontend, with Spark on YARN.

    Locally: standalone, from a long path with spaces and accents, in a misleading environment.
    """
    prefix, folder = (), tmp_path_factory.mktemp("daily")
    if in_lab := request.param == "lab":
        lab = request.getfixturevalue("lab")
        lab.reset()
        prefix = lab.enter
    else:
        prefix = ["env", *MISLEADING, f"XDG_STATE_HOME={folder}/state"]
        folder /= "mes expériences d'été " * 7
        folder.mkdir()
        (folder / "ansible.cfg").write_text("[defaults]\nstrategy = missing\n")
    with Provision(folder, prefix) as provision:
        provision.in_lab = in_lab
        text = FILE.replace("PROVIDER", PROVIDERS[request.param])
        provision.write(text.replace("MODE", "yarn" if in_lab else "standalone"))
        provision.write(QUEUES, "queues.xml")
        nodes = provision.json("up")["nodes"]
        provision.master, *provision.workers, provision.desk = (node["name"] for node in nodes)
        yield provision


@pytest.fixture(scope="package")
def jars(daily):
    """Built where the products' own jars are."""
    folder = daily.shell('echo "$PROVISION_WORK_DIR/build"').strip()
    daily("put", JOBS, f"master:{folder}")
    daily("exec", "--", "sh", "-ec", BUILD, "sh", folder)
    daily("get", f"master:{folder}/jars", "jars")
    return daily.folder / "jars"
