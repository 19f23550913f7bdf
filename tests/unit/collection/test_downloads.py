"""The cache that the roles fill by themselves keeps nothing bad."""

import random
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from ansible_collections.provision.cluster.plugins.plugin_utils import cache, sources
from ansible_collections.provision.cluster.plugins.plugin_utils.catalog import catalog

from unit.archives.fakes import Site, layout, sha, tarball

HADOOP = catalog()["hadoop"]
PATH = "/" + HADOOP.release_path.format(version="3.5.0")
FILES = layout() | {"top/last": random.Random(0).randbytes(50_000)}
RELEASE = tarball(FILES)
PAGE = b"<!DOCTYPE html><p>Please log in"


def link_out():
    link = tarfile.TarInfo("top/logs")
    link.type, link.linkname = tarfile.SYMTYPE, "../.."
    return link


BAD = {
    "404": 404,
    "not a tar archive": PAGE,
    "cut short or damaged": RELEASE[:-20_000],
    "no end mark": tarball(FILES, compression="")[:1024],
    "top/../outside, which escapes": tarball(FILES | {"top/../outside": b""}),
    "top/logs, which escapes": tarball(FILES, link_out()),
    "one top folder": tarball(FILES | {"other/file": b""}),
}


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.setenv("PROVISION_CACHE", str(tmp_path / "my caché"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Site() as site:
        threading.Thread(target=site.serve_forever, args=[0.01], daemon=True).start()
        site.publish(PATH, RELEASE)
        yield site
        site.shutdown()


def official(site):
    return sources.local_copy(sources.official(HADOOP, "3.5.0", site.url, None))


def by_url(site):
    return cache.download([site.url + PATH], None, partial(sources.contents, HADOOP))


def kept():
    return [path for path in cache.folder().iterdir() if path.stat().st_size]


@pytest.mark.parametrize("fetch", [official, by_url])
@pytest.mark.parametrize("cause", BAD)
def test_a_bad_archive_is_not_kept_even_if_its_digest_matches(site, fetch, cause):
    site.publish(PATH, b"" if BAD[cause] == 404 else BAD[cause])
    site.files[PATH] = BAD[cause]
    with pytest.raises(ValueError, match=cause):
        fetch(site)
    assert kept() == []
    site.publish(PATH, RELEASE)
    assert fetch(site).read_bytes() == RELEASE


@pytest.mark.parametrize("fetch", [official, by_url])
def test_a_broken_connection_leaves_nothing(site, fetch):
    site.cut_short.add(PATH)
    with pytest.raises(ValueError, match="the download was cut short"):
        fetch(site)
    assert kept() == []


def test_a_wrong_published_digest_is_asked_for_again(site):
    site.files[f"{PATH}.sha512"] = sha("sha512", b"another build").encode()
    with pytest.raises(ValueError, match="its checksum is"):
        official(site)
    site.publish(PATH, RELEASE)
    assert official(site).read_bytes() == RELEASE


@pytest.mark.parametrize(
    ("check", "cause"), [(None, "web page"), (sources.require_jar, "not a jar")]
)
def test_a_web_page_is_no_settings_file_and_no_jar(site, check, cause):
    site.files["/file"] = PAGE
    with pytest.raises(ValueError, match=cause):
        cache.download([f"{site.url}/file"], None, check)
    assert kept() == []


def test_several_at_once_download_once(site):
    with ThreadPoolExecutor(6) as pool:
        [path] = set(pool.map(official, [site] * 6))
    assert path.read_bytes() == RELEASE
    assert site.requests == [f"GET {PATH}.sha512", f"GET {PATH}"]
