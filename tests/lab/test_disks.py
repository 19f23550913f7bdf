"""Reservable disks."""

import contextlib
from pathlib import Path

import pytest

from lab.probes import api, output, ssh
from lab.testbed import layout
from lab.testbed.commands import wait_until

pytestmark = [pytest.mark.lab, pytest.mark.slow]

GAMMA_1, GAMMA_2 = "gamma-1.lab.test", "gamma-2.lab.test"
BLKID_FOUND_NOTHING = 2


def loop_devices():
    """The autoclear flag of each of the lab's, by the name of its disk."""
    found = {}
    for device in Path("/sys/block").glob("loop*/loop"):
        # Another program's device may go while it is being looked at.
        with contextlib.suppress(OSError):
            file = Path((device / "backing_file").read_text().strip())
            if file.parent == layout.DISKS:
                found[file.name] = (device / "autoclear").read_text().strip()
    return found


def test_reserved_disks_are_block_devices_that_keep_their_content_until_a_reset(idle_lab):
    lab = idle_lab

    def get(path):
        return api(lab, "GET", f"/sites/south{path}").json()

    def reserve(condition, hosts=1):
        return lab.start_job("-t", "deploy", "-l", f"{{{condition}}}/host={hosts}", site="south")

    def end(job):
        output(lab.frontend("oardel", job["id"], site="south"))
        wait_until(lambda: job["id"] not in [each["id"] for each in lab.jobs()], "the job to end")
        wait_until(lambda: not loop_devices(), "the loop devices to go")

    def deploy(image):
        output(lab.frontend("kadeploy3", "-e", image, "-k", "-m", GAMMA_1, site="south"))

    def shell(script):
        return output(ssh(lab, f"root@{GAMMA_1}", f"set -e; {script}"))

    system, *disks = get("/clusters/gamma/nodes/gamma-1")["storage_devices"]
    assert "reservation" not in system
    assert [(disk["id"], disk["reservation"]) for disk in disks] == [
        ("disk1", True),
        ("disk2", True),
    ]
    first, second = (disk["by_path"] for disk in disks)
    resources = get("/internal/oarapi/resources/details.json")["items"]
    assert [
        (each["type"], each["disk"], each["diskpath"], each["disk_reservation_count"])
        for each in resources
        if each["host"] == GAMMA_1
    ] == [
        ("default", None, None, 2),
        ("disk", "disk1.gamma-1", first, None),
        ("disk", "disk2.gamma-1", second, None),
    ]

    # Neither a host nor a disk brings the other along.
    host_only = reserve(f"host='{GAMMA_1}'")
    disk_only = reserve("type='disk' AND disk='disk1.gamma-2'")
    assert (host_only["nodes"], disk_only["nodes"], loop_devices()) == ([GAMMA_1], [], {})
    assert output(lab.exec(GAMMA_1, "find", "/dev", "-type", "b")) == ""
    status = get("/status")
    assert [
        name for name, each in (status["nodes"] | status["disks"]).items() if each["soft"] == "busy"
    ] == [GAMMA_1, f"disk1.{GAMMA_2}"]
    end(host_only)
    end(disk_only)

    job = reserve("(type='default' OR type='disk') AND cluster='gamma'", hosts=2)
    record = get(f"/jobs/{job['id']}")
    assert job["nodes"] == record["assigned_nodes"] == [GAMMA_1, GAMMA_2]
    assert record["resources_by_type"] == {
        "cores": job["nodes"],
        "disks": [f"disk{rank}.{node}" for node in job["nodes"] for rank in (1, 2)],
    }
    assert list(loop_devices().values()) == ["1"] * 4
    assert output(lab.exec(GAMMA_2, "blockdev", "--getsize64", second)) == str(disks[1]["size"])
    deploy("debian12-min")
    shell(f"mkfs.ext4 -q {first}; mount {first} /mnt; echo kept > /mnt/note")
    deploy("debian13-min")
    assert shell(f"mkfs.ext4 -q {second}; blkid -o value -s TYPE {second}") == "ext4"
    lab.reboot(GAMMA_1)
    shell(f"mount {first} /mnt")
    assert shell(f"findmnt -no TARGET {first}; cat /mnt/note").split() == ["/mnt", "kept"]
    end(job)

    only_first = f"host='{GAMMA_1}' AND (type='default' OR disk='disk1.gamma-1')"
    reserve(only_first)
    deploy("debian12-min")
    assert shell(f"test ! -e {second}; mount {first} /mnt; cat /mnt/note") == "kept"
    lab.reset()
    wait_until(lambda: not loop_devices(), "the loop devices to go")
    reserve(only_first)
    output(lab.exec(GAMMA_1, "test", "-b", first))
    assert lab.exec(GAMMA_1, "blkid", first).returncode == BLKID_FOUND_NOTHING
