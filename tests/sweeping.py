"""Sweeps' files and results, for tests."""

import csv
import json

BARE = "name: bare\nresources: {master: 1, worker: 2}\n"


def write(provision, text, cluster=BARE):
    if cluster:
        provision.write(cluster)
    provision.write(text, "sweep.yml")
    with (provision.folder / "sweep.yml").open("a") as file:
        file.write("\nname: trial\n")


def results(provision, name="trial"):
    return provision.folder / "results" / name


def rows(provision, name="trial"):
    with (results(provision, name) / "results.csv").open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file, strict=True))


def column(provision, key):
    return [row[key] for row in rows(provision)]


def folder_of(provision, row, name="trial"):
    return results(provision, name) / row["folder"]


def attempts(provision):
    files = results(provision).glob("runs/*/*/run.json")
    return [json.loads(file.read_text()) for file in sorted(files)]
