"""The examples in inventories/."""

import json

import pytest
import yaml

from support import ROOT, SCRIPTS
from unit.archives.fakes import layout, tarball

EXAMPLES = ROOT / "inventories"


def test_the_plugin_reaches_a_cluster_by_name_only_while_it_is_up(provision):
    def ansible(*arguments):
        options = ["-i", EXAMPLES / "dynamic", *arguments]
        return provision.run(SCRIPTS / "ansible", *options, input="")

    provision("up", provision.write("name: mine\nresources: {master: 1, worker: 2}", "mine.yml"))
    provision.env |= {"PROVISION_CLUSTER": "mine", "ANSIBLE_INVENTORY_UNPARSED_FAILED": "true"}
    answers = ansible("worker", "-m", "ping").stdout.splitlines()
    assert sorted(line.split()[0] for line in answers if "SUCCESS" in line) == [
        "worker-1",
        "worker-2",
    ]

    provision("down")
    refused = ansible("worker", "-m", "ping")
    assert refused.returncode
    assert "mine" in refused.stderr


@pytest.fixture
def example(play, provision, mirror):
    """Configures an example's hosts as folders of this machine, from made-up releases."""
    releases = {
        "hadoop/common/hadoop-3.5.0/hadoop-3.5.0.tar.gz": ("hadoop", "3.5.0"),
        "spark/spark-3.5.10/spark-3.5.10-bin-hadoop3.tgz": ("spark", "3.5.10"),
        "cassandra/4.1.10/apache-cassandra-4.1.10-bin.tar.gz": ("cassandra", "4.1.10"),
        "cassandra/5.0.9/apache-cassandra-5.0.9-bin.tar.gz": ("cassandra", "5.0.9"),
    }
    variables = play.variables | {
        "provision_address": "127.9.9.{{ inventory_hostname[5] }}",
        "spark_connector_jar": play.write("connector.jar", b""),
        "provision_install_dir": str(play.folder / "installs"),
        "java_archive": None,
        "java_fallbacks": [play.jdk(11), play.jdk(17)],
    }
    for path, (product, version) in releases.items():
        mirror.publish(f"/{path}", tarball(layout(product, version)))
        variables |= {f"{product}_mirror": mirror.url, f"{product}_state": "stopped"}
    provision.env["PROVISION_CACHE"] = str(play.folder / "cache")

    def run(name):
        options = ["-i", EXAMPLES / name, "--extra-vars", json.dumps(variables)]
        done = provision.run(
            SCRIPTS / "ansible-playbook", *options, "provision.cluster.site", input=""
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return play.files()

    return run


@pytest.mark.slow
def test_the_static_example_points_spark_at_yarn_and_the_ring(example):
    files = example("static")
    spark = files["node-1.example.org/spark/conf/spark-defaults.conf"].decode().splitlines()
    assert "spark.master yarn" in spark
    assert "spark.cassandra.connection.host 127.9.9.2,127.9.9.3" in spark
    assert b"256m" in files["node-3.example.org/hadoop/conf/hdfs-site.xml"]


@pytest.mark.slow
def test_two_clusters_keep_apart(example):
    files = example("two-clusters")
    for node, name, version, seed in ((3, "old", "4.1.10", 1), (6, "new", "5.0.9", 4)):
        folder = f"node-{node}.example.org/cassandra"
        settings = yaml.safe_load(files[f"{folder}/conf/cassandra.yaml"])
        assert settings["cluster_name"] == name
        assert settings["seed_provider"][0]["parameters"][0]["seeds"].startswith(f"127.9.9.{seed},")
        assert json.loads(files[f"{folder}/deployment.json"])["version"] == version
