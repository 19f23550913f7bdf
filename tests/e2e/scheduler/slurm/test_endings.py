"""However a command or a job ends, Slurm is left with no job, and the nodes with no process."""

import json
from collections import Counter

import pytest

from faults import Running
from interrupter import (
    CHECKING,
    FINDING_JOB,
    IN_PLAYBOOK,
    PLAYBOOK,
    RELEASING,
    RESERVING,
    STARTING,
    STOPPING,
    Interrupter,
)
from slurm_lab import (
    DETACH,
    assert_nothing_is_left,
    cancel,
    cluster,
    hold,
    on_node,
    on_slurm,
    store,
)
from support import wait_for
from sweeping import attempts, folder_of, rows, write

pytestmark = on_slurm

ENTERING = ("up", "Entering the nodes", 2.5)
INSTALLING = ("up", "Installing", 6.0)


@pytest.mark.parametrize(("seed", "logins"), [(1, "adopt"), (2, "closed")])
def test_twenty_signals_and_an_outage_leak_nothing(lab, in_lab, seed, logins):
    lab.switch("slurm-logins", logins)
    in_lab.write(PLAYBOOK, "mine.yml")
    in_lab.write(cluster(more=store(in_lab) + "playbooks: [mine.yml]"))
    in_lab.env["SLEEP"] = "0"
    interrupter = Interrupter(lab, in_lab, seed, outage="slurm-freeze")

    def free():
        interrupter.free()
        assert_nothing_is_left(lab)

    for _ in range(2):
        interrupter.send_signal(RESERVING)
        free()
    resumable = [STARTING, CHECKING, *[RESERVING] * 2, *[ENTERING] * 3, IN_PLAYBOOK]
    interrupter.random.shuffle(resumable)
    for phase in (RESERVING, ENTERING, INSTALLING, INSTALLING, *resumable):
        interrupter.send_signal(phase)
    interrupter.silence(ENTERING if seed % 2 else RESERVING)
    interrupter.resume()
    in_lab("check")
    in_lab.shell(DETACH, "--on", "all")
    for phase in (FINDING_JOB, STOPPING, STOPPING, RELEASING, RELEASING):
        interrupter.send_signal(phase)
    # That job may be on its way out, and the next must not be taken for it.
    interrupter.jobs.clear()
    interrupter.resume()
    while interrupter.signalled.total() < 20:
        interrupter.send_signal(interrupter.random.choice(resumable))
    free()


def test_a_submission_that_a_stopped_controller_takes_late_makes_one_job(lab, in_lab):
    # The submission waits for this lock, so the controller stops just before sbatch runs.
    lock = ".local/state/provision/locks/provision-bare"
    in_lab.write(cluster("{worker: 1}"))
    lab.on_slurm(f"""mkdir -p "$(dirname {lock})"; touch {lock} holding
        flock -s {lock} sh -c 'while [ -e holding ]; do sleep 0.1; done' > /dev/null 2>&1 &""")
    with Running(in_lab, "up") as up:
        up.reach(lambda: list(in_lab.home.glob("clusters/*/state.json")))
        lab.switch("slurm-freeze")
        lab.on_slurm("rm holding")
        up.reach("trying again for up to")
        lab.switch("slurm-freeze", "--clear")
        assert "which was queued although sbatch failed" in up.finish()
    [job] = lab.jobs()
    in_lab.shell(DETACH)

    lab.switch("slurm-freeze")
    assert "gave no answer" in in_lab("status", code=1).stderr
    assert "run `provision down bare` again" in in_lab("down", code=1).stderr
    lab.switch("slurm-freeze", "--clear")
    assert in_lab.json("status")["job"]["id"] == job["id"]
    in_lab("down")
    assert_nothing_is_left(lab)


def test_a_job_that_is_cancelled_in_the_queue_is_reported_and_forgotten(lab, in_lab):
    hold(lab, "-N4 --exclusive", user="bob")
    in_lab.write(cluster())
    with Running(in_lab, "up") as up:
        up.reach("Reserving nodes")
        [job] = [each["id"] for each in lab.jobs() if each["owner"] == "alice"]
        cancel(lab, job)
        assert f"Slurm says of job {job}: CANCELLED" in up.finish(code=1)
    assert in_lab.json("list", "--all") == []


def test_the_walltime_ends_everything_and_up_reserves_again_once_slurm_has_forgotten(lab, in_lab):
    lab.switch("slurm-logins", "closed")
    in_lab.write(cluster(walltime="1m"))
    job = in_lab.json("up")["job"]["id"]
    in_lab.shell(DETACH, "--on", "all")
    assert "Slurm cannot extend it" in in_lab("status").stderr
    with Running(in_lab, "exec", "--", "sleep", "600") as command:
        assert command.process.wait(150) != 0
    wait_for(lambda: not lab.jobs())
    assert_nothing_is_left(lab)
    said = in_lab("status", code=1).stderr
    assert "TIMEOUT" in said
    assert "DUE TO TIME LIMIT" in said

    forgotten = f"while squeue -j {job} > /dev/null 2>&1; do sleep 1; done"
    lab.on_slurm(forgotten)
    done = in_lab("up", "--json")
    assert f"Slurm has forgotten job {job}" in done.stderr
    assert "DUE TO TIME LIMIT" in done.stderr
    assert json.loads(done.stdout)["job"]["id"] > job


def test_another_slurm_clusters_answer_does_not_end_the_job(lab, in_lab):
    in_lab.write(cluster("{worker: 1}", store(in_lab)))
    job = in_lab.json("up")["job"]["id"]
    # The lab has one Slurm, so the record is made that of a job on another.
    [file] = in_lab.home.glob("clusters/*/state.json")
    true_record = file.read_text()
    state = json.loads(true_record)
    assert state["reservation"]["scheduler"] == "lab"
    state["reservation"] |= {"scheduler": "other", "job": job + 1000}
    file.write_text(json.dumps(state))
    try:
        for command in ("status", "up", "down"):
            assert "on the Slurm cluster other" in in_lab(command, code=1).stderr
        assert json.loads(file.read_text())["reservation"] == state["reservation"]
    finally:
        file.write_text(true_record)
    assert [each["id"] for each in lab.jobs()] == [job]
    assert in_lab.json("check")["store"]["passed"]


def test_a_suspended_job_is_not_taken_for_ended(lab, in_lab):
    in_lab.write(cluster("{worker: 1}"))
    job = in_lab.json("up")["job"]["id"]
    on_node(lab, "slurm", f"scontrol suspend {job}")
    said = in_lab("exec", "true", code=1).stderr
    assert "suspended" in said
    assert "ended" not in said.replace("suspended", "")
    on_node(lab, "slurm", f"scontrol resume {job}")
    in_lab("exec", "true")


def test_a_job_that_is_preempted_with_a_grace_time_removes_its_data(lab, in_lab):
    lab.switch("slurm-logins", "closed")
    partition = "PartitionName=spare"
    on_node(lab, "slurm", f"scontrol create {partition} Nodes=sigma-1 PriorityTier=0 GraceTime=5")
    # The epilog would remove the data by itself.
    on_node(lab, "sigma-1", "sed -i 's,^/bin/rm,#&,' /etc/slurm/epilog")
    try:
        in_lab.write(cluster("{worker: 1}", partition="spare"))
        job = in_lab.json("up")["job"]["id"]
        assert on_node(lab, "sigma-1", f"ls /scratch/{job}") == f"bare.{job}.cluster"
        cancel(lab, hold(lab, "--nodelist=sigma-1 --exclusive"))
        assert_nothing_is_left(lab)
        assert on_node(lab, "sigma-1", f"ls -A /scratch/{job}") == ""
    finally:
        on_node(lab, "sigma-1", "sed -i 's,^#/bin/rm,/bin/rm,' /etc/slurm/epilog")
        lab.reset()
        on_node(lab, "slurm", f"scontrol delete {partition}")


def test_a_sweep_that_is_longer_than_its_job_renews_it_and_makes_each_run_once(lab, in_lab):
    text = """
        parameters: {n: [1, 2, 3, 4, 5]}
        renew: true
        files: [ask.py]
        run: python3 ask.py {{ store_api }}/health && echo {{ n }} >> ~/runs-made && sleep 25
    """
    write(in_lab, text, cluster("{worker: 1}", store(in_lab), walltime="2m"))
    in_lab("sweep", "run")
    assert sorted(lab.on_slurm("cat runs-made; rm runs-made").split()) == list("12345")
    assert [(row["n"], row["status"]) for row in rows(in_lab)] == [(n, "ok") for n in "12345"]
    assert len(attempts(in_lab)) == 5
    files = (folder_of(in_lab, row) / "cluster.json" for row in rows(in_lab))
    assert len(Counter(json.loads(file.read_text())["job"] for file in files)) > 1
    assert_nothing_is_left(lab)
