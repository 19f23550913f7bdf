"""The collection without the controller: from git, beside nothing but ansible-core."""

import platform
import subprocess
import sys

import psutil
import pytest

from provision import Progress, archives
from support import ROOT, processes_mentioning

pytestmark = pytest.mark.slow

PLAYBOOK = """
    - hosts: all
      gather_facts: false
      roles:
        - provision.cluster.cassandra
"""


def test_galaxy_installs_a_role_that_converges_and_leaves_nothing(provision):
    cassandra = archives.fetch(archives.CASSANDRA, "5.0.9", "registry", progress=Progress())
    jdk = archives.fetch_jdk(17, "registry", architecture=platform.machine(), progress=Progress())
    venv, base_dir = provision.folder / "venv", provision.folder / "node"
    subprocess.run([sys.executable, ROOT / ".dev/make-venv.py", venv], check=True)
    provision.env["ANSIBLE_COLLECTIONS_PATH"] = str(provision.folder / "collections")
    provision.write(PLAYBOOK, "play.yml")
    provision.write(
        f"""
        [cassandra_nodes]
        127.3.2.1 ansible_connection=local provision_base_dir={base_dir}
        [all:vars]
        ansible_python_interpreter={sys.executable}
        provision_memory_mb=2048
        provision_manage_system=false
        java_archive={jdk.path}
        cassandra_archive={cassandra.path}
        """,
        "hosts.ini",
    )

    def run(program, *arguments):
        done = provision.run(venv / "bin" / program, *arguments, input="")
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def play(*options):
        return run("ansible-playbook", "-i", "hosts.ini", "play.yml", *options)

    run("pip", "install", "ansible-core")
    run("ansible-galaxy", "collection", "install", f"git+{ROOT.as_uri()}")
    assert "cassandra_mirror" in run("ansible-doc", "-t", "role", "provision.cluster.cassandra")
    try:
        play()
        assert "changed=0" in play()
        script = '. node/profile.d/*-cassandra.sh; cqlsh -e "SELECT rack FROM system.local"'
        assert "rack1" in provision.run("bash", "-c", script).stdout
        programs = [each.info["exe"] or "" for each in psutil.process_iter(["exe"])]
        assert any(program.startswith(f"{base_dir}/installs/java-") for program in programs)
    finally:
        play("--extra-vars=cassandra_state=absent")
    assert (processes_mentioning(str(base_dir)), base_dir.exists()) == ([], False)
