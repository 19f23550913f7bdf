"""OAR's jobs, read from its database as the real API does, and in that API's words."""

from .. import topology
from ..oar import DISK_COLUMN, Oar
from .protocol import links, without_nulls

UNFINISHED = "state NOT IN ('Terminated', 'Error')"

# A job that has no resources yet gets the scheduler's forecast. The `visu` tables hold the last
# complete one; the others already have a reservation that was accepted a moment ago.
_JOBS = """
    SELECT job_id AS uid, job_user AS user_uid, job_user AS user, job_name AS name, project,
        queue_name AS queue, lower(state) AS state, job_type AS mode, command, message, exit_code,
        properties, launching_directory AS directory, moldable_walltime AS walltime,
        submission_time AS submitted_at, start_time AS started_at,
        nullif(stop_time, 0) AS stopped_at,
        coalesce(
            (SELECT start_time FROM gantt_jobs_predictions_visu
             WHERE moldable_job_id = moldable_id),
            (SELECT start_time FROM gantt_jobs_predictions WHERE moldable_job_id = moldable_id)
        ) AS scheduled_at,
        ARRAY(SELECT type FROM job_types WHERE job_id = jobs.job_id) AS types,
        ARRAY(SELECT json_build_object('uid', event_id, 'created_at', date, 'type', type,
                                       'description', description)
              FROM event_logs WHERE job_id = jobs.job_id ORDER BY event_id) AS events,
        ARRAY(SELECT json_build_object('host', host, 'vlan', vlan, 'disk', {disk}) FROM resources
              WHERE resource_id = ANY(coalesce(
                  (SELECT array_agg(resource_id) FROM assigned_resources
                   WHERE moldable_job_id = moldable_id),
                  (SELECT array_agg(resource_id) FROM gantt_jobs_resources_visu
                   WHERE moldable_job_id = moldable_id),
                  (SELECT array_agg(resource_id) FROM gantt_jobs_resources
                   WHERE moldable_job_id = moldable_id)
              )) ORDER BY resource_id) AS resources
    FROM jobs, LATERAL (
        SELECT moldable_id, moldable_walltime FROM moldable_job_descriptions
        WHERE moldable_job_id = job_id ORDER BY moldable_id = assigned_moldable_job DESC LIMIT 1
    ) moldable
    WHERE {condition} ORDER BY job_id DESC
"""


def read(oar: Oar, condition: str) -> list[dict]:
    """Newest first, with their resources."""
    query = _JOBS.format(condition=condition, disk=DISK_COLUMN)
    return [_record(oar, row) for row in oar.select(query)]


def without(job: dict, *keys: str) -> dict:
    return {key: value for key, value in job.items() if key not in keys}


def summary(job: dict) -> dict:
    return without(job, "assigned_nodes", "resources_by_type")


def literal(text: str) -> str:
    doubled = text.replace("'", "''")
    return f"'{doubled}'"


def _record(oar: Oar, row: dict) -> dict:
    resources = row.pop("resources")
    hosts = [each["host"] for each in resources if each["host"] and not each["disk"]]
    vlans = [each["vlan"] for each in resources if each["vlan"]]
    disks = [topology.DISKS_BY_NAME[each["disk"]].fqdn for each in resources if each["disk"]]
    by_type = {"cores": hosts, "vlans": vlans, "disks": disks}
    return without_nulls(row) | {
        "assigned_nodes": hosts,
        "resources_by_type": {kind: names for kind, names in by_type.items() if names},
        "links": links(f"/sites/{oar.site.name}/jobs/{row['uid']}"),
    }
