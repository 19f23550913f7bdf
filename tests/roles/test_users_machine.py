"""The user's variables, locale and folder names change nothing."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from support import Provision
from unit.archives.fakes import jdk, layout, tarball

VARIABLES = [
    "JAVA_HOME", "HADOOP_HOME", "HADOOP_CONF_DIR", "YARN_CONF_DIR", "SPARK_HOME", "SPARK_CONF_DIR",
    "CASSANDRA_HOME", "CASSANDRA_CONF",
]  # fmt: skip
WRONG = dict.fromkeys(VARIABLES, "/wrong/place")
PLAYBOOK = """
- hosts: all
  gather_facts: false
  roles: [mine]
"""
TASKS = """
- ansible.builtin.copy:
    dest: "{{ playbook_dir }}/résultat"
    content: "{{ ['é日本', lookup('config', 'control_path_dir', plugin_type='connection',
                                   plugin_name='ssh')] | to_json }}"
"""


@pytest.fixture
def provision(tmp_path):
    """In a project whose path has spaces, accents and over 150 characters, and holds everything."""
    folder = tmp_path / ("mes expériences, d'été " * 7 + "fin")
    (folder / "tmp").mkdir(parents=True)
    with Provision(folder) as command:
        command.env = {k: v for k, v in command.env.items() if not k.startswith(("LC_", "XDG_"))}
        command.env |= WRONG | {
            "HOME": str(folder),
            "TMPDIR": str(folder / "tmp"),
            "XDG_STATE_HOME": str(tmp_path / "state"),
            "PROVISION_CACHE": str(folder / "my caché"),
        }
        yield command


@pytest.mark.parametrize("locale", ["LANG=C", "LC_ALL=C", "LC_ALL=POSIX"])
def test_text_survives_the_locale_in_the_file_the_arguments_and_the_output(provision, locale):
    provision.env.update([locale.split("=")])
    (provision.folder / "bùild.tgz").write_bytes(tarball(layout()))
    (provision.folder / "jdk.tgz").write_bytes(jdk())
    services = "services: {hadoop: {source: bùild.tgz, env: {A: é日本}}, java: {source: jdk.tgz}}"
    provision.write(f"name: a\nresources: {{master: 1, worker: 1}}\n{services}", "é.yml")

    assert provision.json("validate", "é.yml")["services"]["hadoop"]["env"] == {"A": "é日本"}
    archive = Path(provision.json("fetch", "é.yml")["hadoop"])
    assert archive.is_relative_to(provision.folder / "my caché")
    assert archive.is_file()
    assert "cannot read 日本.yml" in provision("validate", "日本.yml", code=2).stderr


def test_up_ignores_stray_ansible_settings(provision):
    for name in ("ansible.cfg", ".ansible.cfg"):
        provision.write("[defaults]\nstrategy = missing\n", name)
    (provision.folder / "elsewhere/mine/tasks").mkdir(parents=True)
    provision.write(TASKS, "elsewhere/mine/tasks/main.yml")
    provision.write(PLAYBOOK, "é.yml")
    provision.write("name: a\nresources: {master: 1}\nplaybooks: é.yml")
    provision.env |= {
        "LC_ALL": "C",
        "ANSIBLE_CONFIG": str(provision.folder / "ansible.cfg"),
        "ANSIBLE_RUN_TAGS": "other",
        "ANSIBLE_STRATEGY": "missing",
        "ANSIBLE_STDOUT_CALLBACK": "missing",
        "ANSIBLE_INVENTORY_ENABLED": "ini",
        # This one is the user's to set.
        "ANSIBLE_ROLES_PATH": "{{CWD}}/elsewhere",
    }
    provision("up")

    text, sockets = json.loads((provision.folder / "résultat").read_bytes())
    assert text == "é日本"
    # A socket's path holds 107 bytes, of which Ansible and SSH take 28 for its name.
    assert len(os.fsencode(sockets)) <= 107 - 28
    assert provision("exec", "--", "echo", "é日本").stdout == "é日本\n"


def test_local_nodes_get_a_plain_folder_of_their_own_unless_one_was_chosen(provision, tmp_path):
    provision.write("name: a\nresources: {master: 1}")
    folders = []
    for home in (provision.folder / "other", provision.home):
        provision.env["PROVISION_HOME"] = str(home)
        provision("up")
        hosts = json.loads(provision("inventory").stdout)["_meta"]["hostvars"]
        folders.append(Path(hosts["master-1"]["provision_base_dir"]))
        folders[-1].mkdir(parents=True)
    assert all(folder.is_relative_to(tmp_path / "state") for folder in folders)
    provision("down", "--purge")
    assert [folder.exists() for folder in folders] == [True, False]

    chosen = "provider: {base_dir: here}\nservices: {cassandra: {nodes: master}}"
    provision.write(f"name: a\nresources: {{master: 1}}\n{chosen}")
    assert "the products' own scripts mishandle" in provision("up", code=2).stderr


@pytest.mark.parametrize(
    ("role", "version", "groups"),
    [
        pytest.param("hadoop", "3.5.0", ["master", "workers"], marks=pytest.mark.slow),
        ("spark", "4.3.0", ["master", "workers"]),
        pytest.param("cassandra", "5.0.9", ["nodes"], marks=pytest.mark.slow),
    ],
)
def test_wrong_homes_reach_neither_settings_nor_tools(play, monkeypatch, role, version, groups):
    for name, value in WRONG.items():
        monkeypatch.setenv(name, value)
    release = tarball(layout(role, version) | {"top/pylib/asyncore/__init__.py": b""})
    (python := play.folder / "my pythön").write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"')
    python.chmod(0o755)
    play.variables |= {
        f"{role}_archive": play.write("my bùild.tgz", release),
        f"{role}_state": "stopped",
        "ansible_python_interpreter": str(python),
    }
    play(role, {f"{role}_{group}": [1] for group in groups})

    assert not [name for name, content in play.files().items() if b"/wrong" in (content or b"")]
    script = "for profile in nodes/n1/profile.d/*.sh; do . ./$profile; done; env"
    lines = subprocess.check_output(["sh", "-ec", script], cwd=play.folder, text=True).splitlines()
    read = (
        ("JAVA", "CASSANDRA") if role == "cassandra" else ("JAVA", "HADOOP", "YARN", role.upper())
    )
    assert not [line for line in lines if line.startswith(read) and "/wrong" in line]
