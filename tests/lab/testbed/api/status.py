"""Routes for the state of OAR's resources."""

import time

from .. import topology
from . import job_records
from .protocol import Answer, ApiError, Request, Route, links

_RESOURCES = "SELECT resource_id AS id, * FROM resources ORDER BY resource_id"
_OARAPI_PAGE = 100


def _site_status(request: Request) -> Answer:
    resources, jobs = request.oar.select(_RESOURCES), _jobs(request)
    shows_jobs = request.user is not None
    answer = _nodes_status(request, resources, jobs, shows_jobs)
    vlans = {}
    for resource in resources:
        if vlan := resource["vlan"]:
            own = [job for job in jobs if vlan in job["resources_by_type"].get("vlans", [])]
            vlans[vlan] = {"type": resource["type"], **_state(request, resource, own, shows_jobs)}
    answer.body.update(vlans=vlans, subnets={})
    return answer


def _cluster_status(request: Request, cluster: str) -> Answer:
    resources = [each for each in request.oar.select(_RESOURCES) if each["cluster"] == cluster]
    if not resources:
        raise ApiError(404, f"Couldn't find cluster {cluster}")
    return _nodes_status(request, resources, _jobs(request), shows_jobs=True)


def _jobs(request: Request) -> list[dict]:
    jobs = job_records.read(request.oar, job_records.UNFINISHED)
    hides_waiting = request.query.get("waiting") == "no"
    return [job for job in reversed(jobs) if not (hides_waiting and job["state"] == "waiting")]


def _nodes_status(
    request: Request, resources: list[dict], jobs: list[dict], shows_jobs: bool
) -> Answer:
    wanted = request.query.get("network_address")
    nodes, disks = {}, {}
    for resource in resources:
        host = resource["host"]
        if not host or (wanted and host not in wanted.split(",")):
            continue
        if resource["type"] == "disk":
            disk = topology.DISKS_BY_NAME[resource["disk"]]
            own = [job for job in jobs if disk.fqdn in job["resources_by_type"].get("disks", [])]
            state = _state(request, resource, own, shows_jobs)
            disks[disk.fqdn] = state | {"diskpath": disk.by_path}
        else:
            own = [job for job in jobs if host in job["assigned_nodes"]]
            state = _state(request, resource, own, shows_jobs)
            cores = topology.NODES_BY_FQDN[host].cluster.cores
            slots = {
                "free_slots": "free",
                "freeable_slots": "busy_besteffort",
                "busy_slots": "busy",
            }
            nodes[host] = state | {key: cores * (state["soft"] == slots[key]) for key in slots}
    shown = {} if request.query.get("disks") == "no" else {"disks": disks}
    return Answer({"uid": int(time.time()), "nodes": nodes, **shown, "links": links(request.path)})


def _state(request: Request, resource: dict, jobs: list[dict], shows_jobs: bool) -> dict:
    holders = [job for job in jobs if job["state"] not in ("waiting", "hold", "toackreservation")]
    if holders:
        soft = "busy_besteffort" if holders[0]["queue"] == "besteffort" else "busy"
    else:
        soft = "unknown" if (resource["type"], resource["state"]) == ("default", "Dead") else "free"
    state = {"hard": resource["state"].lower(), "soft": soft}
    if shows_jobs and request.query.get("job_details") != "no":
        state["reservations"] = [
            job_records.without(job_records.summary(job), "events", "links") for job in jobs
        ]
    return state


def _resource_details(request: Request) -> Answer:
    """OAR's own API, which keeps null fields and is closed to anonymous callers."""
    if request.user is None:
        raise ApiError(401, "Authorization Required")
    resources = request.oar.select(_RESOURCES)
    offset, limit = request.number("offset", 0), request.number("limit", _OARAPI_PAGE)
    return Answer(
        {
            "total": len(resources),
            "offset": offset,
            "items": resources[offset : offset + limit],
            "links": links(request.path),
            "api_timestamp": int(time.time()),
        }
    )


ROUTES: list[Route] = [
    ("GET", "/status", _site_status),
    ("GET", "/clusters/([^/]+)/status", _cluster_status),
    ("GET", "/internal/oarapi/resources/details", _resource_details),
]
