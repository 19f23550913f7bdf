"""cluster.yml as people save and type it, and the limits on its size."""

import re

import pytest

from provision import Cluster, InputError

BARE = "name: a\nresources: {master: 1, worker: 1}\n"
CLEAN = """\
name: a
provider: {type: oar, image: debian, vlan: routed, start: earliest, usage_policy: false}
role_distribution: best_effort
resources:
  master: {count: 2, topology: best_proximity}
  worker: {count: 2, topology: best_proximity, min: 2}
services:
  java: {version: 17}
  hadoop: {source: apache, env: {NOTE: café}, config: {core-site: {a: true}}}
  spark: {mode: yarn}
"""
WORDS = "oar|routed|earliest|false|true|best_effort|best_proximity|apache|yarn"
SAVED = {
    "mark": CLEAN.encode("utf-8-sig"),
    "utf-16-le": f"\ufeff{CLEAN}".encode("utf-16-le"),
    "utf-16-be": f"\ufeff{CLEAN}".encode("utf-16-be"),
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "merge": CLEAN.replace("master: ", "master: &m ")
    .replace("count: 2, topology: best_proximity, min", "<<: *m, min")
    .encode(),
    "quoted-numbers": re.sub(r"(\d+)", r"'\1'", CLEAN).encode(),
    "upper-case": re.sub(WORDS, lambda word: word[0].upper(), CLEAN).encode(),
    "capitals": re.sub(WORDS, lambda word: word[0].capitalize(), CLEAN).encode(),
}


@pytest.fixture
def read(tmp_path):
    def read(content):
        file = tmp_path / "cluster.yml"
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        return Cluster.from_file(file).spec

    return read


@pytest.mark.parametrize("way", SAVED)
def test_a_saved_file_equals_the_clean_one(read, way):
    assert SAVED[way] != CLEAN.encode()
    assert read(SAVED[way]).normalised() == read(CLEAN).normalised()


@pytest.mark.parametrize(
    "typed",
    [
        "2027-01-15T19:00:00", "2027/01/15 19:00", "2027-1-15 19h", "15/01/2027 19:00",
        "15.01.2027, 19h00", "1/15/2027 7:00 PM", "15 January 2027 19:00", "Jan 15, 2027 7pm",
        "15-Jan-2027 19:00:00",
    ],
)  # fmt: skip
@pytest.mark.parametrize(("zone", "offset"), [("", ""), (" UTC", "+00:00"), (" -0500", "-05:00")])
def test_a_date_has_many_spellings(read, typed, zone, offset):
    spec = read(f"{BARE}provider:\n  type: oar\n  start: {typed}{zone}")
    assert spec.provider.start == f"2027-01-15 19:00:00{offset}"


@pytest.mark.parametrize("typed", ["1h30", "1 h 30 min", "90 Minutes", "1.5 hours", "5400s"])
def test_a_duration_has_many_spellings(read, typed):
    assert read(f"{BARE}provider: {{type: oar, walltime: {typed}}}").provider.walltime == 5400


UNCLEAR = {
    "write 2027-01-02 19:00:00 or 2027-02-01 19:00:00": b"provider: {type: oar, "
    b"start: 01/02/2027 19:00}",
    "a date such as": b"provider: {type: oar, start: 15/01/27}",
    "not a duration": b"provider: {type: oar, walltime: 1 30}",
    "at most 1000 hours": b"provider: {type: oar, walltime: " + b"9" * 400 + b"}",
    "not UTF-8": "# café au lait".encode("latin-1"),
    "it has a no-break space": "provider:\xa0oar\nservices:".encode(),
    "indented with a tab": b"\tplaybooks: a.yml",
    "Markdown's ```": b"```",
    "this key has a no-break space": "provider: {\xa0type: oar}".encode(),
    "tags are not supported": b"services: {spark: {env: {A: !vault secret}}}",
    "the home of no user": b"playbooks: ~nobody-at-all/a.yml",
    "control character": rb'services: {hadoop: {config: {core-site: {a: "\uffff"}}}}',
}


@pytest.mark.parametrize("cause", UNCLEAR)
def test_what_is_unclear_gets_its_line_and_cause(read, cause):
    with pytest.raises(InputError, match=rf"cluster\.yml:3: .*{cause}"):
        read(BARE.encode() + UNCLEAR[cause])


def ninefold(shape):
    """Each anchor holds the one before it nine times."""
    lines = (f"x{n}: &x{n} {shape % ','.join([f'*x{n - 1}'] * 9)}\n" for n in range(1, 12))
    return "x0: &x0 {a: 1}\n" + "".join(lines)


def roles(entry):
    return f"resources: {{{', '.join(f'r{n}: {entry}' for n in range(1000))}}}"


def hosts(*patterns):
    return f"resources: {{a: 1}}\nprovider: {{type: ssh, hosts: {list(patterns)}}}"


EXCESSES = {
    "size": ("#" * 1_000_000, "1,000,000 bytes"),
    "nesting": ("x: " + "[" * 500_000, "32 levels"),
    "nested-aliases": (f"x: &x {'[' * 20}{']' * 20}\ny: {'[' * 20}*x{']' * 20}", "32 levels"),
    "circle": ("x: &x {<<: *x}", "32 levels"),
    "values": (f"x: [{'a,' * 400_000}]", "50,000 keys and values"),
    "aliases": (ninefold("[%s]"), "50,000 keys and values"),
    "merges": (ninefold("{<<: [%s]}"), "50,000 keys and values"),
    "long-alias": (f"x: &x {'a' * 100_000}\ny: [{'*x,' * 20}]", "1,000,000 characters"),
    "count": ("resources: {a: 999999999}", "10,000"),
    "counts": (roles(11), "10,000"),
    "named-nodes": ("provider: oar\n" + roles("{count: 1, nodes: 'n[1:9999]'}"), "10,000 hosts"),
    "range": (hosts("n[1:999999999]"), "10,000 hosts"),
    "ranges": (hosts(*(f"n{n}-[1:9999]" for n in range(1000))), "10,000 hosts"),
    "range-of-ranges": (hosts("n" + "[0:9]" * 40), "10,000 hosts"),
    "long-range": (hosts("n" + "[1:1]" * 3000), "255 characters"),
}


@pytest.mark.parametrize("excess", EXCESSES)
def test_a_refusal_names_the_limit(read, excess):
    text, limit = EXCESSES[excess]
    with pytest.raises(InputError, match=f"the limit of {limit}"):
        read(f"name: a\n{text}")


def test_the_limits_leave_room_for_a_thousand_hosts_in_full(read):
    entries = [{"host": f"n{n}", "site": "s", "cluster": "c", "switch": "w"} for n in range(1000)]
    assert len(read(f"name: a\n{hosts(*entries)}").provider.hosts) == 1000


def test_local_nodes_that_follow_from_cores_are_limited(read, tmp_path):
    read("name: a\nprovider: {cores: 1}\nresources: {a: {cores: 1000000, topology: arbitrary}}")
    with pytest.raises(InputError, match="the limit of 10,000"):
        Cluster.from_file(tmp_path / "cluster.yml").plan()


def test_a_settings_file_has_the_same_limits(read, tmp_path):
    (tmp_path / "mine.yaml").write_text(ninefold("[%s]"))
    with pytest.raises(InputError, match=r"mine\.yaml: it expands past the limit of 50,000"):
        read(BARE + "services: {cassandra: {files: {cassandra: mine.yaml}}}")


def test_a_flood_of_problems_is_cut_short(read):
    with pytest.raises(InputError, match=r"^100 or more problems") as refusal:
        read(BARE + "".join(f"key{n}: 1\n" for n in range(5000)))
    assert len(str(refusal.value).splitlines()) == 101
