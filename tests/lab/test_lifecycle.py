"""A lab comes and goes without changing the host."""

import contextlib
import json
import os
import pwd
import socket
import subprocess
from pathlib import Path

import pytest

from lab.testbed import images, layout

pytestmark = [pytest.mark.lab, pytest.mark.slow]


def host_state():
    ssh_folder = Path(pwd.getpwuid(0).pw_dir) / ".ssh"
    files = ["/proc/self/mountinfo", "/proc/net/route", "/etc/hosts", "/etc/resolv.conf"]
    return {
        "files": [Path(file).read_text() for file in files],
        "accounts": pwd.getpwall(),
        "links": socket.if_nameindex(),
        "name": socket.gethostname(),
        "ssh": ssh_folder.exists() and sorted(ssh_folder.iterdir()),
    }


def descendants(pid):
    found = {pid}
    # A short-lived process may end while it is being looked at.
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        for children in Path(f"/proc/{pid}").glob("task/*/children"):
            found.update(*map(descendants, children.read_text().split()))
    return found


def test_a_second_lab_in_an_awkward_folder_leaves_nothing_behind(lab, tmp_path):
    folder = tmp_path / f"a, long: name {'x' * 110}"
    folder.mkdir()
    (folder / "images").symlink_to(layout.IMAGES)
    environment = {**os.environ, "PROVISION_LAB_DIR": str(folder)}

    def control(action):
        return subprocess.run([*lab.command, action], env=environment).returncode

    before = host_state()
    try:
        assert (control("status"), control("up")) == (1, 0)
        record = (folder / "run/supervisor.json").read_text()
        assert (control("up"), control("status")) == (0, 0)
        assert (folder / "run/supervisor.json").read_text() == record
        assert lab.run("ssh", "frontend", "oarstat", env=environment).returncode == 0
        assert host_state() == before
        processes = descendants(json.loads(record)[0])
        assert len(processes) > 1
    finally:
        assert (control("down"), control("down"), control("status")) == (0, 0, 1)
    assert [pid for pid in processes if is_alive(pid)] == []
    assert not (folder / "run").exists()
    assert host_state() == before
    assert lab.run("ssh", "frontend", "oarstat").returncode == 0


def test_a_deployment_builds_its_image_and_down_removes_its_cgroup(lab, tmp_path, monkeypatch):
    (tmp_path / "images").mkdir()
    for image in images.REQUIRED:
        (tmp_path / "images" / image.folder.name).symlink_to(image.folder)
    (tmp_path / "mirror").symlink_to(layout.MIRROR_CACHE)
    on_demand = tmp_path / "images" / images.DEBIAN13_MIN.folder.name
    monkeypatch.setenv("PROVISION_LAB_DIR", str(tmp_path))
    try:
        subprocess.run([*lab.command, "up"], check=True)
        assert not on_demand.exists()
        (node,) = lab.start_job("-t", "deploy", "-l", "host=1")["nodes"]
        done = lab.frontend("kadeploy3", "-e", "debian13-min", "-m", node)
        assert done.returncode == 0, done.stderr
        assert on_demand.is_dir()
        cgroup = (tmp_path / "run/cgroup").resolve(strict=True)
    finally:
        subprocess.run([*lab.command, "down"], check=True)
    assert not cgroup.exists()


def test_a_lab_takes_a_size_and_a_link_rate(lab, tmp_path, monkeypatch):
    (tmp_path / "images").symlink_to(layout.IMAGES)
    monkeypatch.setenv("PROVISION_LAB_DIR", str(tmp_path))
    shape = {"PROVISION_LAB_NODES": "3", "PROVISION_LAB_MBITS": "50"}
    try:
        subprocess.run([*lab.command, "up"], env=os.environ | shape, check=True)
        job = lab.start_job("-l", "{cluster='omega'}/host=ALL")
        assert job["nodes"] == [f"omega-{rank}.lab.test" for rank in (1, 2, 3)]
        for machine in ("omega-3", "workstation"):
            assert "rate 50Mbit" in lab.exec(machine, "tc", "qdisc", "show", "dev", "eth0").stdout
        assert lab.exec("router", "tc", "qdisc", "show").stdout.count("rate 50Mbit") > 3
    finally:
        subprocess.run([*lab.command, "down"], check=True)


def is_alive(pid):
    try:
        return "zombie" not in Path(f"/proc/{pid}/status").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return False
