"""Sites that let users into nodes only with `oarsh`, by the job's id or by a job key."""

import urllib.request

import pytest

from own_services import edit, project
from provision import Cluster

pytestmark = [pytest.mark.lab, pytest.mark.slow]

TWO = "{worker: {count: 2, cluster: alpha}}"
# A command's account and its ancestors on a node.
WAY_IN = """
    id -un; p=$$; while [ $p != 1 ]; do ps -o args= -p $p; p=$(ps -o ppid= -p $p | tr -d ' '); done
"""


def is_by_oarsh(provision, *options):
    user, *ancestors = provision.shell(WAY_IN, *options).splitlines()
    assert user == "alice"
    return "/etc/oar/sshd_config" in ancestors[-1]


def test_a_service_runs_where_only_oarsh_gets_in(lab, in_lab, inside_lab, monkeypatch):
    lab.switch("logins", "oarsh")
    project(in_lab.folder, "store", "{type: oar, frontend: frontend}")
    [first, _] = (node["name"] for node in in_lab.json("up")["nodes"])
    assert "Permission denied" in lab.frontend("ssh", "-oStrictHostKeyChecking=no", first).stderr
    assert is_by_oarsh(in_lab)
    assert in_lab.json("check")["store"]["passed"]
    assert "Nothing had to change" in in_lab("up").stderr

    monkeypatch.setenv("PROVISION_HOME", str(in_lab.home))
    with Cluster.find("mine").tunnel() as tunnel:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        assert opener.open(tunnel.endpoints["store"]["api"] + "/health").read() == b"hello"

    # The third node is in a job of its own, which `oarsh` has to name.
    edit(in_lab.folder / "cluster.yml", "worker: 2", "worker: 3")
    assert len(in_lab.json("up")["nodes"]) == 3
    assert [job["name"] for job in lab.jobs()] == ["provision-mine", "provision-mine+more"]
    in_lab("down")
    assert lab.jobs() == []


def test_a_job_gets_a_key_where_oarsh_takes_no_job_id(lab, in_lab, cluster):
    lab.switch("logins", "job-key")
    in_lab.write(cluster(TWO, image=None))
    [first, second] = (node["name"] for node in in_lab.json("up")["nodes"])
    assert is_by_oarsh(in_lab)
    # That is how mpirun starts its helpers.
    launched = in_lab.shell(
        f"$OMPI_MCA_plm_rsh_agent -oBatchMode=yes {second} hostname", "--on", first
    )
    assert launched.startswith(second.partition(".")[0])
    assert lab.frontend("stat", "-c", "%a", ".local/state/provision/job-key").stdout == "600\n"


def test_a_job_made_by_hand_needs_its_key_named(lab, in_lab, cluster):
    lab.switch("logins", "job-key")
    job = lab.start_job("-k", "-e", "my-key", "-l", "host=1")
    in_lab.write(cluster("{worker: 1}", image=None, job=job["id"]))
    said = in_lab("up", code=3).stderr
    assert "by SSH, cannot reach" in said
    assert "Cannot connect using job id from this host" in said
    in_lab.write(cluster("{worker: 1}", image=None, job=job["id"], job_key="~/my-key"))
    in_lab("up")
    assert is_by_oarsh(in_lab)


@pytest.mark.parametrize(("ssh", "by_oarsh"), [(None, False), ("oarsh", True)])
def test_an_open_site_is_reached_by_ssh_unless_the_file_says(lab, in_lab, cluster, ssh, by_oarsh):
    lab.switch("logins", "both")
    in_lab.write(cluster("{worker: 1}", image=None, ssh=ssh))
    in_lab("up")
    assert is_by_oarsh(in_lab) == by_oarsh


@pytest.mark.parametrize("is_open", [False, True])
def test_a_node_whose_sshd_has_no_rule_on_accounts_is_shared(lab, in_lab, cluster, is_open):
    job = lab.start_job("-l", "host=1")
    [node] = job["nodes"]
    if is_open:
        lab.exec(node, "rm", "/etc/ssh/sshd_config.d/job-owner.conf")
    in_lab.write(cluster("{worker: 1}", image=None, job=job["id"]))
    for _ in ("new", "recorded"):
        in_lab("up")
        assert in_lab.json("inventory")["_meta"]["hostvars"][node]["provision_shared"] == is_open
