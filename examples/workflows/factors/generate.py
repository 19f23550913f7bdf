#!/usr/bin/env python3
"""Prints a workflow that counts the numbers from 2 up by how many prime factors they have.

Usage: generate.py [LANES] > workflow.yml. The default of 48 lanes makes 247 short tasks.
"""

import sys

NUMBERS_IN_A_LANE = 5000
FAN_IN = 8


def job(name, program, arguments, inputs, stdin=None, stage_out=False):
    """Its standard output is the file of its own name."""
    print(f"  - type: job\n    id: {name}\n    name: {program}")
    print(f"    arguments: [{', '.join(map(str, arguments))}]\n    stdout: {name}.txt")
    if stdin:
        print(f"    stdin: {stdin}")
    print("    uses:")
    for lfn in inputs:
        print(f"      - {{lfn: {lfn}, type: input}}")
    print(f"      - {{lfn: {name}.txt, type: output, stageOut: {str(stage_out).lower()}}}")
    return f"{name}.txt"


def lane(n):
    first = 2 + n * NUMBERS_IN_A_LANE
    numbers = job(f"numbers{n}", "seq", [first, first + NUMBERS_IN_A_LANE - 1], [])
    factors = job(f"factors{n}", "factor", [], [numbers], stdin=numbers)
    sizes = job(f"sizes{n}", "awk", ["-f", "size.awk", factors], ["size.awk", factors])
    ordered = job(f"ordered{n}", "sort", ["-n", sizes], [sizes])
    return job(f"counts{n}", "uniq", ["-c", ordered], [ordered], stage_out=True)


print('pegasus: "5.0"\nname: factors\njobs:')
counts, depth = [lane(n) for n in range(int(sys.argv[1]) if sys.argv[1:] else 48)], 0
while len(counts) > FAN_IN:
    groups = [counts[n : n + FAN_IN] for n in range(0, len(counts), FAN_IN)]
    counts = [job(f"sum{depth}_{n}", "add", group, group) for n, group in enumerate(groups)]
    depth += 1
job("total", "add", counts, counts, stage_out=True)
