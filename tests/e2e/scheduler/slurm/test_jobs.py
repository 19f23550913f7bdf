"""Asking Slurm for jobs, growing by further jobs, and using a job of the user's."""

import re
import shutil
import subprocess
import sys
import sysconfig
from datetime import UTC, datetime, timedelta

import pytest

import own_services
from lab.testbed import layout
from slurm_lab import (
    DETACH,
    assert_nothing_is_left,
    both_ways,
    cancel,
    cluster,
    hold,
    on_node,
    on_slurm,
    store,
)
from support import ROOT, wait_for
from sweeping import column, write

pytestmark = on_slurm

BENCHMARK = """
    title: Ask the store
    services: [store]
    scales: {tiny: {}}
    run: python3 ask.py {{ store_api }}/health
"""


def test_the_commands_before_up_reserve_nothing(lab, in_lab):
    hold(lab, "--exclusive -w sigma-4", user="bob")
    spark = "services: {spark: {source: registry}}"
    in_lab.write(
        cluster("{master: {nodes: sigma-3}, worker: 1}", spark, constraint="hdd", walltime="90s")
    )
    plan = in_lab.json("plan", "--settings")
    assert plan["request"] == (
        "sbatch --nodes=2 --nodelist=sigma-3 --exclusive --mem=0 --time=0:02:00 --constraint=hdd"
    )
    settings = plan["settings"]["spark"]["worker"]["spark-env"]
    assert settings["SPARK_WORKER_CORES"] == "4"
    assert settings["SPARK_LOG_DIR"] == "/<scratch>/bare.<job>.cluster/nodes/worker-1/spark/logs"
    [row] = in_lab.json("hardware")
    assert (row["name"], row["nodes"], row["free"], row["cores"]) == ("sigma", 4, 3, 4)
    assert (row["queues"], row["features"]) == (["compute", "short"], ["hdd", "ssd"])
    verdicts = {each["subject"]: each["verdict"] for each in in_lab.json("doctor")}
    assert [verdicts[each] for each in ("Login", "Slurm", "Request")] == ["ok"] * 3
    [slot] = in_lab.json("slots")
    assert datetime.fromisoformat(slot["earliest"]) > datetime.now(UTC) + timedelta(hours=1)
    assert [job["owner"] for job in lab.jobs()] == ["bob"]


def test_what_can_never_run_is_refused_before_it_is_submitted(lab, in_lab):
    for resources, keys, code, cause in (
        ("{worker: 5}", {}, 3, "the partition compute is too small"),
        ("{worker: 1}", {"partition": "shrot"}, 2, "no partition 'shrot'; did you mean 'short'?"),
        ("{worker: 1}", {"partition": "short"}, 2, "allows a walltime of at most 0:10:00"),
        ("{worker: 1}", {"reservation": "none"}, 2, "Requested reservation is invalid"),
        ("{worker: 1}", {"options": "--no-such"}, 2, "unrecognized option '--no-such'"),
        ("{worker: 1}", {"frontend": "frontend"}, 1, "no sbatch on the PATH"),
    ):
        in_lab.write(cluster(resources, **keys))
        assert cause in in_lab("up", code=code).stderr
    in_lab.write(cluster("{master: 1, worker: 1}", "services: {hadoop: {}}", cores=2))
    assert "trust_other_accounts" in in_lab("up", code=2).stderr.rpartition("Error")[2]
    assert (lab.jobs(), in_lab.json("list", "--all")) == ([], [])


def test_a_job_that_would_wait_for_ever_is_given_back(lab, in_lab):
    in_lab.write(cluster("{worker: 1}", partition="short", qos="long"))
    said = in_lab("up", code=3).stderr
    # Slurm gives the second reason until its scheduler has looked at the job.
    assert re.search(r"wait for ever, for the reason Partition(TimeLimit|Config)\n", said)
    assert (lab.jobs(), in_lab.json("list", "--all")) == ([], [])


def test_a_date_and_options_reach_slurm_and_the_users_filters_hide_no_job(lab, in_lab):
    start = (datetime.now(UTC) + timedelta(days=1)).replace(microsecond=0)
    options = """["--comment=it's $HOME; x", --nice 5]"""
    in_lab.write(cluster("{worker: 1}", start=f'"{start}"', account="abc123", options=options))
    lab.on_slurm("echo 'export SQUEUE_STATES=R SQUEUE_PARTITION=short SQUEUE_FORMAT=%j' > .bashrc")
    try:
        job = in_lab.json("up", "--no-wait")["job"]
        assert datetime.fromisoformat(job["starts"]) == start
        described = lab.on_slurm(f"scontrol show job {job['id']}")
        for each in ("Comment=it's $HOME; x", "Nice=5", "Account=abc123", "Requeue=0"):
            assert each in described
        assert in_lab.json("status", code=1)["state"] == "waiting"
        assert f"JobId={job['id']} TimeLimit=+60" in in_lab("extend", "1h", code=3).stderr
        shutil.rmtree(in_lab.home / "clusters")
        assert [each["job"] for each in in_lab.json("list", "--remote", "cluster.yml")] == [
            job["id"]
        ]
        in_lab("down", "cluster.yml")
    finally:
        lab.on_slurm("rm .bashrc")
    assert lab.jobs() == []


@both_ways
def test_a_cluster_grows_by_a_job_that_shrinking_gives_back(lab, in_lab, logins):
    def resize(count, code=0):
        in_lab.write(cluster(f"{{worker: {count}}}", store(in_lab)))
        return in_lab("up", code=code).stderr

    lab.switch("slurm-logins", logins)
    resize(1)
    resize(3)
    first, more = sorted(lab.jobs(), key=lambda job: job["id"])
    assert (more["name"], len(more["nodes"])) == ("provision-bare+more", 2)
    assert "passed on 3 nodes" in in_lab("check").stdout
    # The two jobs have different scratch folders, and one path leads to either.
    link = f"/tmp/provision.bare.{first['id']}/cluster"
    places = in_lab.shell(f"{DETACH} readlink {link} | cut -d / -f 3", "--on", "all").splitlines()
    assert sorted(int(each.split()[1]) for each in places) == [first["id"], *[more["id"]] * 2]

    other = hold(lab, "--exclusive", user="bob")
    assert "cannot start now: Slurm predicts" in resize(4, code=3)
    lab.on_slurm(f"scancel {other}", user="bob")
    resize(1)
    assert [job["id"] for job in lab.jobs() if job["owner"] == "alice"] == [first["id"]]
    in_lab("down")
    assert_nothing_is_left(lab)


def test_a_node_that_slurm_takes_out_of_the_job_is_left_alone_and_replaced(lab, in_lab):
    in_lab.write(cluster())
    in_lab("up")
    # A node that is only down comes back as soon as it answers.
    for state in ("DRAIN", "DOWN"):
        on_node(lab, "slurm", f"scontrol update NodeName=sigma-2 State={state} Reason=test")
    try:
        said = in_lab("exec", "--on", "sigma-2", "--", "true", code=1).stderr
        assert "Slurm has taken sigma-2 out of job" in said
        assert [node["name"] for node in in_lab.json("up")["nodes"]] == ["sigma-1", "sigma-3"]
    finally:
        on_node(lab, "slurm", "scontrol update NodeName=sigma-2 State=RESUME")
        # A node that has left a job is no longer ours to clean.
        on_node(lab, "sigma-2", "rm -rf /tmp/provision.* /scratch/*/*.cluster")
        in_lab("down")
        # Slurm 22.05 would otherwise pass over the idle node in the later tests' jobs.
        on_node(lab, "slurm", "scontrol reconfigure")


def test_a_job_made_by_hand_is_used_and_left_unless_released(lab, in_lab):
    lab.switch("slurm-logins", "closed")
    job = hold(lab, "-N2 --exclusive")
    in_lab.write(cluster(more=store(in_lab), job=job))
    assert in_lab.json("up")["job"]["id"] == job
    in_lab.shell(DETACH, "--on", "all")
    own_services.write(
        in_lab.folder / "benchmarks/ask", {"benchmark.yml": BENCHMARK, "ask.py": own_services.ASK}
    )
    in_lab("benchmark", "run", "ask", "--results", "results/trial")
    assert column(in_lab, "status") == ["ok"]

    write(in_lab, "renew: true\ntimeout: 1h\nrun: 'true'", None)
    said = in_lab("sweep", "run", "--yes", "--results", "long", code=2).stderr
    assert "the cluster adopts one job, so it can't reserve another" in said
    assert in_lab.json("status")["healthy"]
    in_lab("down")
    assert [each["id"] for each in lab.jobs()] == [job]
    assert not on_node(lab, "sigma-1", "pgrep -f 'server[.]py'")

    in_lab.write(cluster())
    assert f"exists in job {job}" in in_lab("up", code=2).stderr
    in_lab("down", "--release")
    assert_nothing_is_left(lab)


def test_a_job_made_by_hand_cannot_displace_the_record_of_an_extra_job(lab, in_lab):
    for count in (1, 2):
        in_lab.write(cluster(f"{{worker: {count}}}"))
        in_lab("up")
    first, more = sorted(job["id"] for job in lab.jobs())
    cancel(lab, first)
    in_lab.write(cluster("{worker: 1}", job=hold(lab, "--exclusive")))
    assert f"exists in job {more}" in in_lab("up", code=2).stderr


@pytest.fixture
def installed_for_alice(lab):
    """This checkout and its packages, in alice's home on the lab's Slurm."""
    version = "{}.{}".format(*sys.version_info)
    if version not in on_node(lab, "slurm", "python3 -V"):
        pytest.skip(f"the packages are those of Python {version}, which the lab lacks")
    folder = layout.HOMES / "slurm/alice/checkout"
    venv, seen_as = folder / ".venv", "/home/alice/checkout/.venv"
    (venv / "bin").mkdir(parents=True)
    (venv / f"lib/python{version}").mkdir(parents=True)
    parts = [
        ROOT / name for name in ("controller", "plugins", "roles", "playbooks", "meta", ".dev")
    ]
    link = ["cp", "--archive", "--link"]
    subprocess.run([*link, *parts, ROOT / "galaxy.yml", folder], check=True)
    packages = sysconfig.get_path("purelib")
    subprocess.run([*link, packages, venv / f"lib/python{version}"], check=True)
    (venv / "pyvenv.cfg").write_text("home = /usr/bin\n")
    (venv / "bin/python").symlink_to("/usr/bin/python3")
    for name, module in (
        ("provision", "provision.__main__"),
        ("ansible-playbook", "ansible.cli.playbook"),
    ):
        script = venv / "bin" / name
        script.write_text(f'#!/bin/sh\nexec {seen_as}/bin/python -m {module} "$@"\n')
        script.chmod(0o755)
    yield f"{seen_as}/bin/provision"
    shutil.rmtree(folder)


def test_up_in_a_batch_script_uses_that_job_and_so_does_the_next_script(
    lab, in_lab, installed_for_alice
):
    provision = installed_for_alice
    script = f"""#!/bin/sh -e
        {provision} up
        {provision} check
        {provision} sweep run
        {provision} exec --on all -- sh -c '{DETACH} echo $SLURM_JOB_ID'
    """
    sweep = "build: {run: echo $SLURM_JOB_ID > built, outputs: [built]}\nrun: cat built"
    write(in_lab, sweep, cluster(more=store(in_lab)))
    in_lab.write(script, "job.sh")
    in_lab.write(cluster("{worker: 1}", name="here", frontend=None), "here.yml")
    lab.run("scp", "-r", in_lab.folder, "slurm:project").check_returncode()
    for logins in ("adopt", "closed"):
        lab.switch("slurm-logins", logins)
        job = lab.on_slurm("cd project; sbatch --parsable -N2 -n8 --exclusive -o log job.sh")
        wait_for(lambda: not lab.jobs(), seconds=300)
        log = lab.on_slurm("cat project/log")
        assert len(set(re.findall(rf"(?m)^sigma-\d: {job}$", log))) == 2, log
        assert lab.on_slurm("cd project; cat results/*/runs/*/*/stdout*; rm -r results") == job
        assert_nothing_is_left(lab)

    # On the frontend itself, the file needs no key at all.
    said = lab.on_slurm(f"cd project; {provision} up here.yml && {provision} exec -c here hostname")
    assert re.search(r"sigma-\d\.lab\.test$", said)
    cancel(lab, lab.jobs()[0]["id"])
    lab.on_slurm(f"{provision} down here && {provision} down bare && rm -r project")
    assert lab.on_slurm(f"{provision} list --all --json") == "[]"
