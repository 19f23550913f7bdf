import pytest

from support import Provision


@pytest.fixture
def in_lab(lab, tmp_path):
    """The command, on the network of a lab that has no jobs."""
    lab.reset()
    with Provision(tmp_path, lab.enter) as command:
        yield command
