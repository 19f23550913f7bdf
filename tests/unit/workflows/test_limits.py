"""From the paths of inputs to concurrency limits."""

import pytest

from flows import task
from provision import InputError

VOLUMES = r"- {select: '/srv/vol(\d+)/.*', name: 'disk\1', base: 2, factor: 3, max: 10}"


@pytest.fixture
def demand(load, subs):
    def limits_of(rules, *paths, **more):
        replicas = {path.replace("/", "_"): path for path in paths}
        job = task("A", reads=[path.replace("/", "_") for path in paths], **more)
        return subs(load([job], replicas=replicas, limits=rules).plan())["A"].get(
            "concurrency_limits"
        )

    return limits_of


def test_the_worked_examples(demand):
    paths = ["/srv/vol3/a", *(f"file:///srv/vol7/{n}" for n in range(4))]
    assert demand(VOLUMES, *paths) == "disk3:5,disk7:10"
    top = r"- {select: '^/(\w{4})/', name: '\1'}"
    assert demand(top, "/home/a", "/home/b", "/data/c") == "data:1,home:2"
    assert demand(top, "/home/a", "/home/a") == "home:2"


def test_a_path_that_is_not_selected_counts_for_nothing(demand, warnings):
    assert demand(VOLUMES, "/a/b") is None
    assert "selects the path of any input" in warnings[0]


def test_a_rule_that_asks_for_nothing_is_pointed_out(demand, warnings):
    assert demand("- {select: /srv, name: disk, factor: 0}", "/srv/a") is None
    assert "asks for 0" in warnings[0]


def test_a_partial_match_leaves_nothing_of_the_path_and_counts_once(demand):
    assert demand(r"- {select: 'vol(\d+)', name: 'Disk\1'}", "/srv/vol3/vol4.dat") == "disk3:1"
    assert demand("- {select: '(.*)', name: all}", "/a") == "all:1"


def test_filters_take_the_whole_path(demand):
    rule = "- {select: ., name: nfs, match: ['/srv/.*', '.*dat'], skip: %s}"
    paths = ["/srv/a.dat", "/srv/old/b.dat", "/srv/c.dat.gz", "/x/srv/d.dat"]
    assert demand(rule % "'.*/old/.*'", *paths) == "nfs:1"
    assert demand(rule % "old", *paths) == "nfs:2"


def test_fractions_zero_and_a_tasks_own_limits(demand):
    rules = "- {select: a, name: a, factor: 0.1}\n- {select: a, name: none, factor: 0}"
    own = {"concurrency_limits": "licence, A:1"}
    assert demand(rules, "/a1", "/a2", "/a3", condor=own) == "a:1.3,licence:1"


def test_a_merged_job_takes_its_largest_members_demand(load, subs, tmp_path):
    replicas = {"a": "/srv/vol1/a", "b": "/srv/vol1/b", "c": "/srv/vol2/c"}
    tasks = [task("A", reads="ab"), task("B", reads="ac")]
    plan = load(tasks, replicas=replicas, limits=VOLUMES.replace("}", ", capacity: 8}")).plan(
        "whole"
    )
    assert subs(plan)["A B"]["concurrency_limits"] == "disk1:8,disk2:5"
    assert (tmp_path / "plan/limits.conf").read_text() == "DISK1_LIMIT = 8\nDISK2_LIMIT = 8\n"


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ("- name: a\n  select: '('", r"limits.yml:2: \[0\].select: '\(' is no valid pattern"),
        ("- {select: a, name: a, skip: ['*']}", "no valid pattern"),
        (r"- {select: a, name: 'a\1'}", "does not fit `select`"),
        ("- {select: (a), name: disk$1}", r"a group is written \\1"),
        *(
            (f"- {{select: z, name: {x}}}", "letters")
            for x in ["/star", "a=2", "a-b", "3a", "a.b.c"]
        ),
        (r"- {select: '(\d)', name: '\1'}", "rule 1 makes the name '3' of /srv/vol3/a"),
        ("- {select: a, name: a, factor: -1}", "factor"),
        ("- {select: a, name: a, capacity: 0}", "capacity"),
        ("- {select: a, name: a, capasity: 1}", "unknown key.*capacity"),
        ("- {select: a, name: a, base: 2, capacity: 2}", "A takes 3 of a, whose capacity is 2"),
        (
            "- {select: a, name: a, capacity: 2}\n- {select: a, name: A, capacity: 3}",
            "another rule",
        ),
        ("select: a", "should hold a list"),
    ],
)
def test_a_wrong_rule_is_an_error_when_planning(demand, rules, message):
    with pytest.raises(InputError, match=message):
        demand(rules, "/srv/vol3/a")


def test_a_capacity_holds_for_a_tasks_own_limit_though_no_path_is_selected(load):
    tasks, rule = [task("A", condor={"concurrency_limits": "db:2"})], "- {select: x, name: DB, %s}"
    assert load(tasks, limits=rule % "capacity: 3").plan().capacities == {"db": 3}
    with pytest.raises(InputError, match="A takes 2 of db, whose capacity is 1"):
        load(tasks, limits=rule % "capacity: 1")


def test_a_pattern_in_double_quotes_is_told_to_take_single_ones(load):
    with pytest.raises(InputError) as refusal:
        load([task("A")], limits=r'- {select: "vol\d", name: disk}')
    assert "single quotes" in refusal.value.hint
