from datetime import UTC, datetime

import pytest

from provision.providers.testbed.listings import parse_job
from provision.providers.testbed.request import gateway_of, name_in_vlan


@pytest.mark.parametrize(
    "times",
    [
        {"startTime": 0, "scheduledStart": 1798196789},
        {"start_time": 1798196789, "scheduled_start": None},
    ],
)
def test_both_of_oars_spellings_are_read(times):
    job = parse_job("5", {"state": "Waiting", "name": None, "walltime": 1800, **times})
    assert job.starts == datetime.fromtimestamp(1798196789, UTC)


def test_names_in_a_vlan():
    assert name_in_vlan("roazhon13-2.site.example", 4) == "roazhon13-2-kavlan-4.site.example"
    assert gateway_of("roazhon13-2.site.example", 1) == "kavlan-1.site.example"
