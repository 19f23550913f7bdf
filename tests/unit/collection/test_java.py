import pytest
from ansible_collections.provision.cluster.plugins.plugin_utils import distributions
from ansible_collections.provision.cluster.plugins.plugin_utils.java import choose_jdk

FALLBACK = {"version": 11, "architecture": "x86_64"}
OWN = {"version": "11.0.2", "architecture": "x86_64", "checksum": "sha256:" + "a" * 64}


def node(system="debian 12", like="", **facts):
    return {
        "distribution": distributions.distribution(*system.split(), like),
        "manage_system": True,
        "architecture": "x86_64",
        "install_dir": "/installs",
        "installs": [],
        "system_jdks": {},
        "unpacked_jdks": {},
        **facts,
    }


@pytest.mark.parametrize(
    ("facts", "versions", "expected"),
    [
        (node(), [17, 11], {"version": 17, "package": "openjdk-17-jdk-headless"}),
        (node("debian 13"), [17, 21], {"version": 21, "package": "openjdk-21-jdk-headless"}),
        (node("debian 13"), [17], {"version": 17, "package": False, "fallback": None}),
        (node("debian 13"), [17, 11], {"version": 11, "fallback": FALLBACK}),
        (node("debian 13", architecture="aarch64"), [17, 11], {"version": 17, "fallback": None}),
        (node("rocky 9.4", "rhel fedora"), [17], {"package": "java-17-openjdk-devel"}),
        (node("ubuntu 24.04", "debian"), [11], {"package": "openjdk-11-jdk-headless"}),
        (node("plan9 4"), [17], {"package": False}),
        (node(manage_system=False), [17], {"package": False}),
        (node(system_jdks={"11": "/opt/j"}), [11, 8], {"home": "/opt/j"}),
        (node(unpacked_jdks={"11": "/installs/j"}), [17, 11], {"version": 17, "home": None}),
    ],
)
def test_the_choice_follows_the_node(facts, versions, expected):
    assert choose_jdk(versions, facts, None, [FALLBACK]).items() >= expected.items()


def test_the_users_archive_wins_wherever_it_suits():
    assert choose_jdk([17, 11], node(), OWN, [])["source"] == OWN
    assert "source" not in choose_jdk([17], node(), OWN, [])
    with pytest.raises(ValueError, match="is for x86_64, but the node is aarch64"):
        choose_jdk([11], node(architecture="aarch64"), OWN, [])


@pytest.mark.parametrize("file", sorted(distributions.FOLDER.glob("*-*.yml")), ids=lambda f: f.stem)
def test_each_release_inherits_all_that_the_roles_read(file):
    name, version = file.stem.split("-")
    data = distributions.distribution(name, version, {"rocky": "rhel"}.get(name, "debian"))
    assert all(data[key] for key in ("install", "python_package", "jdk_package", "jdks"))
