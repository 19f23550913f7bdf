"""Every test runs in CI: with `make test`, or with the one part that holds its file."""

import os
import re
import shutil
import subprocess

from support import ROOT

UNIT = ROOT / "tests/unit"


def make(*arguments):
    command = ["env", "-u", "MAKEFLAGS", "make", "--no-print-directory", *arguments]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True)


def paths_by_part():
    lines = map(str.split, make("parts").stdout.splitlines())
    return {name: [ROOT / path for path in paths] for name, *paths in lines}


def test_each_test_file_is_a_unit_test_or_in_exactly_one_part():
    paths = [UNIT, *(path for each in paths_by_part().values() for path in each)]
    files = [*ROOT.glob("tests/**/test_*.py"), *ROOT.glob("tests/**/*_test.py")]
    homes = {file: [each for each in paths if file.is_relative_to(each)] for file in files}
    assert {file: found for file, found in homes.items() if len(found) != 1} == {}
    assert {found[0] for found in homes.values()} == set(paths)


def test_no_unit_test_has_a_marker_that_only_the_parts_heed():
    marker = re.compile(r"mark\.(slow|daemons|lab)\b")
    assert [file for file in UNIT.rglob("*.py") if marker.search(file.read_text())] == []


def test_an_unknown_part_is_refused_with_the_known_ones():
    done = make("--dry-run", "test-full", "PART=fault")
    assert done.returncode == 2
    assert f'no part "fault". Choose one of: {" ".join(paths_by_part())}' in done.stderr


def test_ci_runs_the_quick_tests_and_then_the_part_that_the_hash_chooses(tmp_path):
    """Stand-ins give the hash, and record the runs of tests."""
    real = shutil.which("make")
    scripts = {
        "git": "echo $COMMIT",
        "make": f'case $1 in test*) echo "$*";; *) exec {real} "$@";; esac',
    }
    for name, text in scripts.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{text}\n")
        (tmp_path / name).chmod(0o755)
    parts, chosen = list(paths_by_part()), []
    for number in range(len(parts)):
        env = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "COMMIT": f"{number:07x}{'f' * 33}"}
        _, quick, slow = subprocess.check_output(ROOT / ".ci/run", env=env, text=True).splitlines()
        assert quick == "test"
        chosen.append(slow)
    assert chosen == [f"test-full PART={part} MARKS=slow" for part in parts]
