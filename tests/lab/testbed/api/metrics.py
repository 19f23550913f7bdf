"""Kwollect's route. The lab has no meters, so the readings are made up."""

import math
from datetime import datetime, timedelta, timezone

from .protocol import Answer, ApiError, Request, Route

# Meter → the watts of each of its rows. Only a cluster's first node has a wattmeter.
WATTMETER = {"wattmetre_power_watt": (60, 40)}
BMC = {"bmc_node_power_watt": (90,)}
_ZONE = timezone(timedelta(hours=1))


def _metrics(request: Request) -> Answer:
    query = request.query
    if not query.get("nodes"):
        raise ApiError(400, "Missing 'devices', 'nodes' or 'job_id' argument")
    first, last = math.ceil(float(query["start_time"])), int(float(query["end_time"]))
    rows = [
        {
            "timestamp": datetime.fromtimestamp(second, _ZONE).isoformat(),
            "device_id": device,
            "metric_id": meter,
            "value": watts,
            "labels": {"_device_orig": f"port{port}"},
        }
        for second in range(first, last + 1)
        for device in (name.partition(".")[0] for name in query["nodes"].split(","))
        for meter, supplies in (BMC | WATTMETER if device.endswith("-1") else BMC).items()
        for port, watts in enumerate(supplies)
        if meter in query.get("metrics", meter).split(",")
    ]
    return Answer(rows)


ROUTES: list[Route] = [("GET", "/metrics", _metrics)]
