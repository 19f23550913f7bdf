import json
import os
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import pytest

from provision.archives import CASSANDRA, HADOOP, SPARK, fetch, fetch_jdk
from provision.errors import InputError, ProvisionError
from unit.archives.fakes import jdk, layout, sha, tarball

PATH = "hadoop/common/hadoop-3.5.0/hadoop-3.5.0.tar.gz"
RELEASE = tarball(layout())
SHA512 = sha("sha512", RELEASE)
GROUPED = "\n    ".join(textwrap.wrap(" ".join(textwrap.wrap(SHA512.upper(), 8)), 40))
TEMURIN = "/v3/assets/latest/17/hotspot?architecture=x64&image_type=jdk&os=linux&vendor=eclipse"


@pytest.fixture
def fetch_hadoop(progress):
    return lambda **options: fetch(HADOOP, "3.5.0", "apache", progress=progress, **options)


@pytest.mark.parametrize(
    ("product", "version", "path"),
    [
        (HADOOP, "3.5.0", PATH),
        (SPARK, "4.3.0", "spark/spark-4.3.0/spark-4.3.0-bin-hadoop3.tgz"),
        (CASSANDRA, "5.0.9", "cassandra/5.0.9/apache-cassandra-5.0.9-bin.tar.gz"),
    ],
)
def test_release_is_downloaded_once(site, progress, product, version, path):
    release = tarball(layout(product.name, version))
    site.publish(f"/current/{path}", release)

    archive = fetch(product, version, "apache", progress=progress)
    site.requests.clear()

    assert (archive.product, archive.version) == (product.name, version)
    assert (archive.path.read_bytes(), archive.sha256) == (release, sha("sha256", release))
    assert progress.sizes == {path.rpartition("/")[2]: sum(progress.counts)}
    assert fetch(product, version, "apache", progress=progress) == archive
    assert site.requests == []


@pytest.mark.parametrize("status", [404, 503])
def test_archive_site_comes_second(site, fetch_hadoop, status):
    site.files[f"/current/{PATH}.sha512"] = status
    site.publish(f"/archive/{PATH}", RELEASE)

    assert fetch_hadoop().path.read_bytes() == RELEASE
    assert site.requests[0].startswith("GET /current/")


def test_only_the_mirror_is_asked(site, fetch_hadoop):
    site.publish(f"/current/{PATH}", RELEASE)
    fetch_hadoop()
    site.requests.clear()

    with pytest.raises(InputError, match="not found"):
        fetch_hadoop(mirror=f"{site.url}/mirror/")
    site.publish(f"/mirror/{PATH}", RELEASE)

    assert fetch_hadoop(mirror=f"{site.url}/mirror/").version == "3.5.0"
    assert all(request.startswith("GET /mirror/hadoop/") for request in site.requests)


@pytest.mark.parametrize(
    "published",
    [
        f"{SHA512}\n",
        f"{SHA512}  hadoop-3.5.0.tar.gz\n",
        f"SHA512 (hadoop-3.5.0-RC1.tar.gz) = {SHA512}\n",
        f"hadoop-3.5.0.tar.gz: {GROUPED}\n",
    ],
    ids=["bare", "gnu", "bsd", "gpg"],
)
def test_every_shape_of_checksum_file(site, fetch_hadoop, published):
    site.files = {f"/current/{PATH}": RELEASE, f"/current/{PATH}.sha512": published.encode()}

    assert fetch_hadoop().path.read_bytes() == RELEASE


@pytest.mark.parametrize(
    ("file", "answer", "cause"),
    [
        (PATH, b"<html>Please log in</html>", "does not match"),
        (PATH, RELEASE[:50], "does not match"),
        (PATH, 500, "500"),
        (f"{PATH}.sha512", b"<html>Please log in</html>", "no SHA-512"),
    ],
    ids=["page", "half", "error", "page-for-digest"],
)
def test_bad_download_is_not_kept(site, fetch_hadoop, cached_files, file, answer, cause):
    site.publish(f"/current/{PATH}", RELEASE)
    site.files[f"/current/{file}"] = answer

    with pytest.raises(ProvisionError, match=cause) as failure:
        fetch_hadoop()

    assert failure.value.exit_code == 1
    assert failure.value.hint
    assert cached_files() == []


@pytest.mark.parametrize("source", ["apache", "registry"])
@pytest.mark.parametrize("version", [None, "3.5", "3.5.0/../x"])
def test_release_must_be_named_in_full(progress, source, version):
    with pytest.raises(InputError, match="full version"):
        fetch(HADOOP, version, source, progress=progress)


def test_concurrent_threads_and_commands_download_once(site, fetch_hadoop):
    site.publish(f"/mirror/{PATH}", RELEASE)
    mirror = f"{site.url}/mirror"
    program = (
        "from provision.archives import *; from provision.progress import Progress;"
        f"print(fetch(HADOOP, '3.5.0', 'apache', mirror='{mirror}', progress=Progress()).path)"
    )

    with ThreadPoolExecutor(6) as pool:
        command = [sys.executable, "-c", program]
        commands = [pool.submit(subprocess.check_output, command, text=True) for _ in range(2)]
        threads = [pool.submit(fetch_hadoop, mirror=mirror) for _ in range(4)]

    found = {run.result().strip() for run in commands} | {str(run.result().path) for run in threads}
    assert len(found) == 1
    assert site.requests.count(f"GET /mirror/{PATH}") == 1


@pytest.mark.parametrize("damaged", ["archives", "origins"])
def test_damaged_cache_is_refilled(site, fetch_hadoop, cache, damaged):
    site.publish(f"/current/{PATH}", RELEASE)
    fetch_hadoop()
    next((cache / damaged).iterdir()).write_bytes(b"damage")

    assert fetch_hadoop().path.read_bytes() == RELEASE


def test_cache_restored_with_new_times_needs_no_network(site, fetch_hadoop):
    site.publish(f"/current/{PATH}", RELEASE)
    archive = fetch_hadoop()
    site.files.clear()
    os.utime(archive.path, (0, 0))

    assert fetch_hadoop() == archive


def test_unusable_cache_is_named(fetch_hadoop, cache):
    cache.write_text("not a folder")

    with pytest.raises(ProvisionError, match="cannot fill the cache"):
        fetch_hadoop()


def offer_temurin(site, content, checksum):
    package = {"link": f"{site.url}/jdk.tar.gz", "checksum": checksum}
    releases = json.dumps([{"binary": {"package": package}}])
    site.files = {TEMURIN: releases.encode(), "/jdk.tar.gz": content}


def test_temurin(site, progress):
    content = jdk()
    offer_temurin(site, content, sha("sha256", content))

    archive = fetch_jdk(17, "temurin", architecture="x86_64", progress=progress)
    site.files.clear()

    assert (archive.product, archive.version) == ("java", "17.0.15")
    assert fetch_jdk(17, "temurin", architecture="x86_64", progress=progress) == archive


def test_temurin_with_a_wrong_digest(site, progress, cached_files):
    offer_temurin(site, jdk(), "0" * 64)

    with pytest.raises(ProvisionError, match="does not match"):
        fetch_jdk(17, "temurin", architecture="x86_64", progress=progress)
    assert cached_files() == []


def test_temurin_that_does_not_exist(site, progress):
    site.files[TEMURIN] = b"[]"

    with pytest.raises(InputError, match="no Temurin 17"):
        fetch_jdk(17, "temurin", architecture="x86_64", progress=progress)
