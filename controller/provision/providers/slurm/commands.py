"""`Slurm`: the scheduler, through its commands on the frontend."""

import re
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property

from provision.common.hosts.ranges import expand
from provision.common.processes import pause
from provision.errors import InputError, ProvisionError, ShortfallError
from provision.nodes import Host
from provision.providers.base import ReservationStore
from provision.providers.scheduler import frontend_lock
from provision.providers.scheduler.base import Scheduler
from provision.providers.scheduler.clocks import SiteClock
from provision.providers.scheduler.outages import NoAnswerError, Retries
from provision.providers.slurm import parsing
from provision.providers.slurm.parsing import Machine, NodeShare, SlurmJob
from provision.remote.shell import Shell

# Slurm's commands take filters and defaults from these, such as those of an enclosing job.
UNSET_VARIABLES = r"""
for name in $(env | sed -nE 's/^((SLURM|SRUN|SQUEUE|SCANCEL|SINFO|SCONTROL|SACCT)_\w*)=.*/\1/p'); do
    case $name in
        SLURM_CONF* | SLURM_CLUSTERS | SLURM_JWT | SLURM_TMPDIR | SLURM_SCRATCH) ;;
        *) unset "$name"
    esac
done
"""
_ENTER = f"""
# Some sites put Slurm on the PATH of login shells alone.
command -v squeue > /dev/null ||
    eval "$(bash -lc 'exec sh -c "export -p" >&3' 3>&1 > /dev/null 2>&1 < /dev/null)"
{UNSET_VARIABLES}
unset SBATCH_WAIT SBATCH_ARRAY_INX SBATCH_CLUSTERS
export SLURM_TIME_FORMAT=%s
cd
"""
_LOGIN = """
command -v sbatch > /dev/null || { echo 'no sbatch on the PATH' >&2; exit 1; }
id -un
echo "$HOME"
"""
_JOBS = f"squeue --noheader --all --states=all --format='{parsing.JOB_FORMAT}' \"$@\" && date +%s"
_SUBMIT = """
mkdir -p "$1" || exit
script=$2
shift 2
printf %s "$script" | sbatch --parsable "$@"
"""
_ENDING = """
log=$(scontrol show job "$1" 2> /dev/null | sed -n 's/^ *StdOut=//p')
[ -f "$log" ] || log=$2
sacct --noheader --allocations --parsable2 --format=State --jobs="$1" 2> /dev/null | tail -n 1 |
    tr -d '\\n'
echo
echo "$log"
tail -n 15 "$log" 2> /dev/null | cut -c 1-300
"""
_NO_ANSWER = re.compile(
    r"Unable to contact slurm controller|timed out|Zero Bytes|Connection re|connection failure"
    r"|standby mode|temporarily unavailable|Protocol authentication|Unexpected missing socket",
    re.IGNORECASE,
)
_TOO_MUCH = re.compile(r"node configuration is not available|Node count spec|More processors req")
# A controller that was held up carries out the requests of that time in any order.
_SLOW_SECONDS = 2
_SSH_FAILED = 255


@dataclass(frozen=True)
class BatchJob:
    """A submission."""

    name: str
    options: tuple[str, ...]
    script: str
    # Relative to the user's home.
    log_folder: str


@dataclass(frozen=True)
class StartEstimate:
    """What `sbatch --test-only` expects."""

    starts: datetime | None = None
    partition: str | None = None


class Slurm(Scheduler[SlurmJob, BatchJob]):
    title = "Slurm"
    listing_command = "squeue --me"
    forgets_ended_jobs = True
    # sbatch gives up on a controller after 10 s, and the controller may still take the job.
    lag = timedelta(seconds=15)

    def __init__(self, shell: Shell, record: ReservationStore) -> None:
        super().__init__(Retries(interval=5))
        self.shell = shell
        self._record = record
        # Each job as it was last listed.
        self.seen: dict[int, SlurmJob] = {}
        self._clock = SiteClock(lambda: int(self.read("date +%s")))
        self._grants: dict[tuple[int, str], list[NodeShare]] = {}

    @cached_property
    def _account(self) -> list[str]:
        return self.shell.output(_ENTER + _LOGIN).splitlines()

    @property
    def login(self) -> str:
        return self._account[0]

    @property
    def home(self) -> str:
        return self._account[1]

    @cached_property
    def config(self) -> dict[str, str]:
        return dict(re.findall(r"(?m)^(\w+) += (.*)", self.read("scontrol show config")))

    @property
    def cluster_name(self) -> str | None:
        return self.config.get("ClusterName")

    def now(self) -> datetime:
        return self._clock.now()

    def instant(self, moment: datetime) -> datetime:
        """Return a moment with its zone. A moment without a zone is in the site's time."""
        if moment.tzinfo:
            return moment
        return datetime.fromtimestamp(int(self.read('date -d "$1" +%s', f"{moment:%F %T}")), UTC)

    def local_time(self, moment: datetime) -> str:
        return self.read('date -d "@$1" +%FT%T', f"{moment.timestamp():.0f}").strip()

    @cached_property
    def machines(self) -> list[Machine]:
        script = """sinfo --noheader --all --Node --format="$1" || exit
                    echo @topology
                    scontrol show topology 2> /dev/null || :"""
        listing, _, topology = self.read(script, parsing.NODE_FORMAT).partition("@topology\n")
        return parsing.machines(listing, topology)

    def own_jobs(self) -> list[SlurmJob]:
        return [job for job in self._jobs("", "--me") if not job.has_ended]

    def unfinished_jobs(self, name: str) -> list[SlurmJob]:
        def ask() -> list[SlurmJob]:
            jobs = self._jobs(frontend_lock.waiting_for(name), "--me", f"--name={name}")
            return [job for job in jobs if job.name == name and not job.has_ended]

        began = time.monotonic()
        if (jobs := ask()) or time.monotonic() - began < _SLOW_SECONDS:
            return jobs
        pause(_SLOW_SECONDS)
        return ask()

    def job(self, job_id: int) -> SlurmJob | None:
        return next((job for job in self._jobs("", f"--jobs={job_id}") if job.id == job_id), None)

    def estimate_start(self, options: Sequence[str]) -> StartEstimate:
        """Ask Slurm what it would do with a job. Raise if Slurm would refuse the job."""
        # --test-only refuses a job that names only some of its nodes, although sbatch takes it.
        values = dict(each.partition("=")[::2] for each in options)
        if "--nodelist" in values and len(expand(values["--nodelist"])) < int(values["--nodes"]):
            options = [each for each in options if not each.startswith("--nodelist=")]
        done = self.retries.ask(lambda: self.run('sbatch --test-only --wrap=true "$@"', *options))
        if done.returncode:
            raise _refusal(done.stderr + done.stdout)
        starts = re.search(r"to start at (\d+) ", done.stderr)
        partition = re.search(r"in partition (\S+)", done.stderr)
        return StartEstimate(
            datetime.fromtimestamp(int(starts[1]), UTC) if starts else None,
            partition[1] if partition else None,
        )

    def submit(self, submission: BatchJob) -> int:
        options = [f"--output={self.home}/{submission.log_folder}/%j.log", *submission.options]
        options += ["--no-requeue", "--no-kill", f"--job-name={submission.name}"]
        arguments = submission.log_folder, submission.script, *options
        done = frontend_lock.run(self.shell, submission.name, _ENTER + _SUBMIT, *arguments)
        job_id = re.search(r"(?m)^(\d+)(;\S+)?$", done.stdout)
        if done.returncode == 0 and job_id:
            return int(job_id[1])
        answer = " ".join((done.stdout + done.stderr).split()) or "the connection closed"
        if "Batch job submission failed" in answer and not _NO_ANSWER.search(answer):
            raise _refusal(answer)
        failure = f"sbatch failed on {self.shell.name}: {answer}"
        if _NO_ANSWER.search(answer) or done.returncode == _SSH_FAILED:
            raise NoAnswerError(failure)
        raise ProvisionError(failure, hint="`provision plan` shows the request.")

    def grants(self, job: SlurmJob) -> list[NodeShare]:
        """Return what a running job has of each of its nodes."""
        if (job.id, job.nodes) not in self._grants:
            script = """scontrol --details show job "$1" && echo @nodes &&
                        scontrol --oneliner --all show node "$2" """
            details, _, nodes = self.read(script, str(job.id), job.nodes).rpartition("@nodes\n")
            shared = {p.name for m in self.machines for p in m.partitions if p.is_oversubscribed}
            # The id of an array's last task stands for all its tasks too.
            own = [each for each in details.split("\n\n") if f"JobId={job.id} " in each[:30]]
            found = parsing.grants("\n".join(own), nodes, shared)
            if missing := set(job.node_names) - {grant.name for grant in found}:
                raise ProvisionError(
                    f"scontrol does not say what job {job.id} has of {parsing.host_range(missing)}",
                    hint="The job may be ending. Run the command again.",
                )
            self._grants[job.id, job.nodes] = found
        return self._grants[job.id, job.nodes]

    def hosts_of(self, job: SlurmJob) -> list[Host]:
        described = {each.host.name: each.host for each in self.machines}
        return [
            replace(
                described.get(grant.name, Host(grant.name)),
                capacity=grant.cores,
                cores=grant.cores,
                memory_mb=grant.memory_mb,
                partly_reserved=grant.is_partial,
            )
            for grant in self.grants(job)
        ]

    def delete(self, job: SlurmJob) -> None:
        done = self.retries.ask(lambda: self.run('scancel "$1"', str(job.id)))
        if done.returncode and not re.search("already complet|Invalid job id", done.stderr):
            raise ProvisionError(
                f"scancel {job.id} failed: {done.stderr.strip()}",
                hint="Run `provision down` again, or `scancel` on the frontend.",
            )

    def ending(self, job_id: int, log_folder: str) -> str:
        """Say why a job has ended, with the last lines of the job's own log."""
        job = self.job(job_id)
        answer = self.read(_ENDING, str(job_id), f"{log_folder}/{job_id}.log")
        accounted, log, *lines = answer.splitlines()
        state = (job.state if job else accounted) + (
            f" ({job.message})" if job and job.message else ""
        )
        said = [
            f"Slurm says of job {job_id}: {state}."
            if state
            else f"Slurm has forgotten job {job_id}."
        ]
        if lines:
            said += [
                f"The job's log, {log} on {self.shell.name}, ends with:",
                *(f"  {each}" for each in lines),
            ]
        return "\n".join(said)

    def read(self, script: str, *arguments: str) -> str:
        """Return the output of a script that only reads. Any failure counts as no answer."""

        def ask() -> str:
            if (done := self.run(script, *arguments)).returncode:
                raise self._no_answer(done)
            return done.stdout

        return self.retries.ask(ask)

    def run(self, script: str, *arguments: str) -> subprocess.CompletedProcess[str]:
        """Run a script once. Raise if it fails for want of the controller or the connection."""
        done = self.shell.run(_ENTER + script, *arguments)
        if done.returncode and _NO_ANSWER.search(done.stderr):
            raise self._no_answer(done)
        return done

    def _jobs(self, first: str, *options: str) -> list[SlurmJob]:
        """Return the jobs that squeue lists, after running the script `first`."""

        def ask() -> list[SlurmJob]:
            done = self.run(f"({first or ':'})\n{_JOBS}", *options)
            # Only the controller can say this.
            if done.returncode and "Invalid job id specified" in done.stderr:
                return []
            if done.returncode:
                raise self._no_answer(done)
            self._clock.set(int(done.stdout.split()[-1]))
            return parsing.jobs(done.stdout)

        jobs = self.retries.ask(ask, is_reached=True)
        if all(job.is_ending for job in jobs):
            self._require_recorded_cluster()
        self.seen |= {job.id: job for job in jobs}
        return jobs

    def _require_recorded_cluster(self) -> None:
        """Refuse another Slurm cluster's word on a job. Two clusters may share the user's home."""
        reservation = self._record.reservation
        if reservation and reservation.scheduler and reservation.scheduler != self.cluster_name:
            raise ProvisionError(
                f"the job is on the Slurm cluster {reservation.scheduler}, "
                f"but {self.shell.name} answers for {self.cluster_name}",
                hint="Run the command on the frontend where you ran `up`, with the same "
                "SLURM_CONF and SLURM_CLUSTERS. `provision down --forget` only drops the record.",
            )

    def _no_answer(self, done: subprocess.CompletedProcess[str]) -> NoAnswerError:
        *_, cause = f"exit status {done.returncode}", *done.stderr.strip().splitlines()
        return NoAnswerError(f"Slurm on {self.shell.name} gave no answer: {cause}")


def _refusal(answer: str) -> ProvisionError:
    reason = " ".join(re.sub(r"sbatch: (error: )?|allocation failure: ", "", answer).split())
    if _TOO_MUCH.search(reason):
        return ShortfallError(
            f"Slurm does not have the nodes for the job: {reason}",
            hint="`provision hardware` shows what there is.",
        )
    return InputError(
        f"Slurm refuses the job: {reason}",
        hint="Check `partition`, `account`, `qos`, `constraint`, `reservation` and `options`; "
        "`provision plan --offline` shows the request.",
    )
