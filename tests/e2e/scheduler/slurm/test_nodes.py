"""Both ways into Slurm's nodes, and what a cluster finds there."""

import socket
from urllib.request import ProxyHandler, build_opener

import pytest

from own_services import edit
from provision import Cluster
from slurm_lab import (
    DETACH,
    assert_nothing_is_left,
    both_ways,
    cancel,
    cluster,
    on_node,
    on_slurm,
    store,
)

pytestmark = on_slurm

STEP = "sed -n 's,.*freezer:.*/job_,,p' /proc/self/cgroup"


@pytest.mark.parametrize(("logins", "step"), [("adopt", "extern"), ("closed", "0"), ("open", "0")])
def test_logins_join_the_job_and_a_scancel_leaves_nothing(lab, in_lab, logins, step):
    lab.switch("slurm-logins", logins)
    in_lab.write(cluster(more=store(in_lab)))
    job = in_lab.json("up")["job"]["id"]
    said = in_lab.shell(f"{DETACH} {STEP}", "--on", "all")
    assert sorted(said.splitlines()) == [f"sigma-{n}: {job}/step_{step}" for n in (1, 2)]
    assert in_lab.json("up")["job"]["id"] == job
    assert on_node(lab, "sigma-2", "pgrep -cxf 'sleep 4321'") == "1"
    server = "/proc/$(pgrep -f 'server[.]py')"
    assert on_node(lab, "sigma-2", STEP.replace("/proc/self", server)) == f"{job}/step_{step}"
    is_shared = in_lab.json("inventory")["_meta"]["hostvars"]["sigma-1"]["provision_shared"]
    assert is_shared == (logins == "open")

    cancel(lab, job)
    assert_nothing_is_left(lab)
    log = "cat /var/log/sshd.log"
    before = on_node(lab, "sigma-1", log)
    for command in (["status"], ["exec", "true"]):
        said = in_lab(*command, code=1).stderr
        assert f"Slurm says of job {job}: CANCELLED" in said
        assert f"JOB {job} ON sigma-1 CANCELLED AT" in said
    in_lab("down")
    assert on_node(lab, "sigma-1", log) == before
    assert in_lab.json("list", "--all") == []


def test_the_file_chooses_the_way_but_no_way_outside_the_job(lab, in_lab):
    lab.switch("slurm-logins", "open")
    in_lab.write(cluster("{worker: 1}", ssh="site"))
    assert "leaves logins outside the job" in in_lab("up", code=1).stderr
    [job] = lab.jobs()

    lab.switch("slurm-logins", "adopt")
    in_lab.write(cluster("{worker: 1}", ssh="own"))
    in_lab("up")
    assert in_lab.shell(STEP) == f"{job['id']}/step_0\n"

    # The server admits no key but the cluster's, and no other account.
    for login in ("alice", "bob"):
        options = (
            "-p 12022 -oBatchMode=yes -oStrictHostKeyChecking=no -oUserKnownHostsFile=/dev/null"
        )
        done = lab.run("ssh", *options.split(), f"{login}@{job['nodes'][0]}", "true")
        assert "Permission denied" in done.stderr

    # Another machine finds the job by its name, and is let in too.
    in_lab.env["PROVISION_HOME"] = str(in_lab.folder / "second-machine")
    assert in_lab.json("up")["job"]["id"] == job["id"]
    in_lab("down")
    assert_nothing_is_left(lab)


@pytest.mark.usefixtures("inside_lab")
@pytest.mark.parametrize(("logins", "modules"), [("adopt", None), ("closed", "openmpi/4")])
def test_mpi_and_a_tunnel_work_on_the_chosen_interface(lab, in_lab, logins, modules):
    lab.switch("slurm-logins", logins)
    mpi = "services: {mpi: {workers: [master, worker], compilers: false}}"
    file = in_lab.write(cluster("{master: 1, worker: 1}", mpi, interface="ib0", modules=modules))
    status = in_lab.json("up")
    assert [node["address"] for node in status["nodes"]] == ["10.120.9.1", "10.120.9.2"]
    in_lab("check")
    rank = f"echo $(hostname -s) $MPI_NOTE $({STEP} | cut -d / -f 1)"
    ranks = in_lab("exec", "--", "mpirun", "--map-by", "ppr:1:node", "sh", "-c", rank).stdout
    job = status["job"]["id"]
    assert sorted(ranks.splitlines()) == [f"sigma-{n} from the module {job}" for n in (1, 2)]

    with Cluster.from_file(file).tunnel(socks=True) as tunnel:
        port = int(tunnel.socks.rpartition(":")[2])
        with (
            socket.create_connection(("127.0.0.1", port), 30) as link,
            link.makefile("rb") as reply,
        ):
            link.sendall(b"\4\1\0\x16" + socket.inet_aton("10.120.9.2") + b"\0")
            assert reply.read(12)[8:] == b"SSH-"
    in_lab("down")
    assert_nothing_is_left(lab)


def test_a_mistake_that_only_a_node_can_tell_keeps_the_job(lab, in_lab):
    for keys, code, cause in (
        ({"interface": "ib9"}, 1, "no IPv4 address on ib9, but on eth0 ib0"),
        ({"modules": "openmpi/9"}, 1, "cannot load the modules openmpi/9"),
        ({"base_dir": "$NOWHERE/x"}, 2, "uses $NOWHERE, which a job on sigma-1 does not have"),
    ):
        in_lab.write(cluster("{worker: 1}", **keys))
        assert cause in in_lab("up", code=code).stderr
    [job] = lab.jobs()

    in_lab.write(cluster("{worker: 1}", base_dir='"${LOCAL_SCRATCH}/$USER"', install_dir="~/tools"))
    in_lab("up")
    found, folder = (
        in_lab.json("inventory")["_meta"]["hostvars"]["sigma-1"],
        f"bare.{job['id']}.cluster",
    )
    assert found["provision_base_dir"] == f"/scratch/{job['id']}/alice/{folder}/nodes/sigma-1"
    assert found["provision_install_dir"] == f"/home/alice/tools/{folder}/installs"
    in_lab.write(cluster("{worker: 1}"))
    assert "exists with another provider.base_dir" in in_lab("up", code=2).stderr


def test_an_open_node_is_shared_with_our_own_sshd_too_and_data_that_is_left_is_named(lab, in_lab):
    lab.switch("slurm-logins", "open")
    # RHEL's cron has this rule, which says nothing of logins.
    on_node(lab, "sigma-1", "echo 'account required pam_access.so' > /etc/pam.d/crond")
    in_lab.write(cluster("{worker: 1}", ssh="own", base_dir="~/work", options="[--chdir=/tmp]"))
    job = in_lab.json("up")["job"]["id"]
    assert in_lab.json("inventory")["_meta"]["hostvars"]["sigma-1"]["provision_shared"]
    cancel(lab, job)
    assert f"JOB {job} ON sigma-1 CANCELLED AT" in in_lab("status", code=1).stderr
    said = " ".join(in_lab("down").stderr.split())
    assert f"still in /home/alice/work/bare.{job}.cluster" in said
    lab.on_slurm("rm -r work")


@pytest.mark.usefixtures("inside_lab")
def test_two_clusters_share_a_node_by_moved_ports_and_each_is_sized_by_its_grant(lab, in_lab):
    found = []
    for name in ("one", "two"):
        service = store(in_lab, greeting=name)
        text = cluster("{worker: {nodes: sigma-1}}", service, name, cores=2, memory="3G")
        job = in_lab.json("up", in_lab.write(text, f"{name}.yml"))["job"]["id"]
        found.append(
            (name, job, in_lab.json("inventory", "-c", name)["_meta"]["hostvars"]["sigma-1"])
        )
    for name, job, host in found:
        assert in_lab.shell(STEP, "-c", name) == f"{job}/step_0\n"
        sizes = host["provision_cores"], host["provision_memory_mb"], host["provision_shared"]
        assert sizes == (2, 3072, True)
        assert in_lab.json("check", name)["store"]["passed"]
        api = in_lab.json("status", name)["services"]["store"]["endpoints"]["api"]
        assert api.endswith(f":{7000 + host['provision_port_shift']}")
        with Cluster.from_file(in_lab.folder / f"{name}.yml").tunnel() as tunnel:
            page = build_opener(ProxyHandler({})).open(f"{tunnel.endpoints['store']['api']}/health")
            assert page.read().decode() == name
    assert len({0, *(host["provision_port_shift"] for *_, host in found)}) == 3

    # One cluster's end leaves the other alone. A check that assumes its port is told of the move.
    in_lab("down", "one")
    edit(in_lab.folder / "store/server.py", "PROVISION_PORT_API", "UNSET")
    assert in_lab.json("status", "two")["healthy"]
    in_lab("up", "two.yml")
    assert "every port is" in in_lab("check", "two", code=1).stdout
    in_lab("down", "two")
    assert_nothing_is_left(lab)


@both_ways
def test_the_end_of_the_long_step_costs_no_data_and_up_starts_it_again(lab, in_lab, logins):
    lab.switch("slurm-logins", logins)
    in_lab.write(cluster("{worker: 1}"))
    job = in_lab.json("up")["job"]["id"]
    note = f"/scratch/{job}/bare.{job}.cluster/nodes/sigma-1/note"
    in_lab.shell(f"echo kept > {note}")
    keeper = on_node(lab, "sigma-1", f"cat /tmp/provision.bare.{job}/keeper.pid")
    on_node(lab, "sigma-1", f"kill {keeper}; while kill -0 {keeper}; do sleep 0.1; done")
    in_lab("up")
    assert in_lab.shell(f"cat {note}") == "kept\n"
    cancel(lab, job)
    assert_nothing_is_left(lab)


@pytest.mark.parametrize(
    ("rules", "is_shared"),
    [
        (["required pam_access.so"], True),
        (["sufficient pam_slurm_adopt.so"], True),
        (["required pam_slurm_adopt.so action_no_jobs=ignore"], True),
        (["sufficient pam_slurm_adopt.so", "required pam_access.so"], False),
    ],
)
def test_a_node_is_private_only_if_pam_asks_for_a_job(lab, in_lab, rules, is_shared):
    text = "".join(f"account {rule}\n" for rule in rules)
    on_node(lab, "sigma-1", f"printf '{text}' > /etc/pam.d/slurm-logins")
    in_lab.write(cluster("{worker: 1}"))
    in_lab("up")
    assert in_lab.json("inventory")["_meta"]["hostvars"]["sigma-1"]["provision_shared"] == is_shared


def test_nodes_that_cannot_share_installs_get_their_own_even_in_a_shared_base_dir(lab, in_lab):
    # The nodes do not have the frontend's /var/tmp.
    in_home = ".local/share/provision"
    lab.on_slurm(
        f"mkdir -p {in_home} /var/tmp/here; rmdir {in_home}; ln -s /var/tmp/here {in_home}"
    )
    try:
        in_lab.write(cluster(more=store(in_lab), base_dir="~/work"))
        in_lab("up")
        hosts = in_lab.json("inventory")["_meta"]["hostvars"]
        [installs] = {host["provision_install_dir"] for host in hosts.values()}
        first, second = (on_node(lab, name, f"realpath -e {installs}/*") for name in hosts)
        assert "/work/" in first
        assert first != second
        assert in_lab.json("check")["store"]["passed"]
        in_lab("down")
        assert lab.on_slurm("ls -A work") == ""
        assert_nothing_is_left(lab)
    finally:
        lab.on_slurm(f"rm -rf {in_home} /var/tmp/here work; mkdir {in_home}")
