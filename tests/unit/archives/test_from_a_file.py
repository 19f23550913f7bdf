"""The sources as a cluster file names them."""

import pytest

from provision import Cluster, InputError
from unit.archives.fakes import jdk, layout, sha, tarball


@pytest.fixture
def fetch(tmp_path):
    def fetch(services):
        file = tmp_path / "cluster.yml"
        # Not `local`, for which a JDK would be fetched if this machine had none.
        file.write_text(
            f"name: a\nprovider: {{type: oar}}\nresources: {{master: 1, worker: 1}}\n"
            f"services: {services}"
        )
        return Cluster.from_file(file).fetch()

    return fetch


def test_a_series_comes_from_the_mirror_as_its_latest_release(fetch, site):
    release, path = tarball(layout()), "/mine/hadoop/common/hadoop-3.5.0/hadoop-3.5.0.tar.gz"
    site.publish(path, release)
    site.publish(f"{path}.sha512", sha("sha512", release).encode())
    fetched = fetch(f"{{hadoop: {{version: 3.5, mirror: '{site.url}/mine'}}}}")
    assert fetched["hadoop"].read_bytes() == release


@pytest.mark.parametrize(
    ("version", "java", "cause"),
    [
        ("2.10.2", "{}", "Hadoop 2.10.2 is not supported"),
        ("3.3.6", "{version: 17}", "runs on Java 8 or 11, not 17"),
        ("3.3.6", "{source: jdk.tgz}", "runs on Java 8 or 11, not 17"),
    ],
)
def test_versions_read_from_archives_must_go_together(fetch, tmp_path, version, java, cause):
    (tmp_path / "hadoop.tgz").write_bytes(tarball(layout(version=version)))
    (tmp_path / "jdk.tgz").write_bytes(jdk("17.0.15"))
    with pytest.raises(InputError, match=cause):
        fetch(f"{{java: {java}, hadoop: {{source: hadoop.tgz}}}}")
