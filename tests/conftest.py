import pytest
from hypothesis import HealthCheck, settings

from support import Provision

pytest_plugins = ["lab.fixtures"]

# Seeded, and with no limit that a busy machine could trip.
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _own_home(tmp_path, monkeypatch):
    """No test may see, or end, the developer's own clusters."""
    monkeypatch.setenv("PROVISION_HOME", str(tmp_path / "home"))
    monkeypatch.delenv("PROVISION_CLUSTER", raising=False)


@pytest.fixture
def provision(tmp_path):
    with Provision(tmp_path) as command:
        yield command
