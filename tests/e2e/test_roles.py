"""A role in a playbook of the user's own, with an inventory that provision did not write."""

import platform
import sys

import psutil
import pytest
from ansible_collections.provision.cluster.plugins.module_utils import upkeep

from provision import Progress, archives
from support import SCRIPTS

pytestmark = pytest.mark.slow


def test_cassandra_runs_on_the_users_own_jdk_and_converges(provision):
    cassandra = archives.fetch(archives.CASSANDRA, "5.0.9", "registry", progress=Progress())
    jdk = archives.fetch_jdk(17, "registry", architecture=platform.machine(), progress=Progress())
    base_dir = provision.folder / "node"
    provision.write(
        f"""
        [cassandra_nodes]
        127.3.2.1 ansible_connection=local provision_base_dir={base_dir}
        [all:vars]
        ansible_python_interpreter={sys.executable}
        provision_memory_mb=2048
        """,
        "hosts.ini",
    )
    provision.write(
        f"""
        - hosts: all
          gather_facts: false
          vars:
            provision_manage_system: false
            provision_port_offset: 2999
            java_archive: {jdk.path}
          roles:
            - role: provision.cluster.cassandra
              cassandra_archive: {cassandra.path}
        """,
        "play.yml",
    )

    def play():
        done = provision.run(SCRIPTS / "ansible-playbook", "-i", "hosts.ini", "play.yml", input="")
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    try:
        play()
        assert "changed=0" in play()
        [daemon] = upkeep.report(str(base_dir))["daemons"]
        assert daemon["problem"] is None
        assert psutil.Process(daemon["pid"]).exe().startswith(f"{base_dir}/installs/java-")
    finally:
        upkeep.stop(str(base_dir), keep=[], grace=0)
