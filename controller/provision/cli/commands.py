"""The commands. They import the rest of provision late, so that help and completion are quick."""

import shlex
import sys
from importlib import resources
from pathlib import Path

import click
from click.shell_completion import get_completion_class

from provision.cli import operate, sweep, work
from provision.cli.frame import (
    Commands,
    cluster_option,
    complete_cluster,
    described,
    file_argument,
    json_option,
    recorded,
    verbose_option,
)
from provision.errors import InputError, ShortfallError


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="provision-cluster", prog_name="provision")
@cluster_option
@verbose_option
def main() -> None:
    """Reserve nodes and run Hadoop, Spark and Cassandra on them, from one file."""


@main.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path), default="cluster.yml")
def init(file: Path) -> None:
    """Write a commented cluster file to start from."""
    try:
        with file.open("xb") as new:
            new.write(resources.files(__package__).joinpath("cluster.yml").read_bytes())
    except FileExistsError:
        raise InputError(f"{file} exists already", hint="Name another file.") from None
    click.echo(f"Wrote {file}. Next: provision up {shlex.quote(str(file))}", err=True)


@main.command()
@file_argument
@cluster_option
@json_option
def validate(file: str | None, as_json: bool) -> None:
    """Check a cluster file, touching nothing."""
    from provision.cli import show

    cluster = described(file)
    normalised = cluster.spec.normalised()
    if as_json:
        show.as_json(normalised)
    else:
        click.echo(f"{file or cluster.file} is valid.")


@main.command()
@file_argument
@click.option("--offline", is_flag=True, help="Don't check the request against the testbed.")
@cluster_option
@json_option
def plan(file: str | None, offline: bool, as_json: bool) -> None:
    """Show what `up` would ask for and install."""
    from provision.cli import show

    (show.as_json if as_json else show.plan)(described(file).plan(offline=offline))


@main.command()
@file_argument
@click.option("--linkage", type=click.Choice(["max", "avg", "min"]), default="max")
@click.option("--csv", "as_csv", is_flag=True, help="Print each pair, for `provider.distances`.")
@cluster_option
@json_option
def topology(file: str | None, linkage: str, as_csv: bool, as_json: bool) -> None:
    """Show how close the hosts are, as a tree."""
    from provision.cli import topology as show

    if as_csv and as_json:
        raise click.UsageError("give --csv or --json, not both")
    found = described(file).topology(linkage)
    (show.as_csv if as_csv else show.as_json if as_json else show.as_tree)(found)


@main.command()
@file_argument
@cluster_option
@json_option
def hardware(file: str | None, as_json: bool) -> None:
    """List the clusters of the file's sites, with their free nodes."""
    from provision.cli import show

    (show.as_json if as_json else show.hardware)(described(file).hardware())


@main.command()
@file_argument
@click.option("--off-hours", is_flag=True, help="Keep to nights, weekends and French holidays.")
@click.option(
    "--days", type=click.IntRange(1, 42), default=7, help="How far to look past the first slot."
)
@cluster_option
@json_option
def slots(file: str | None, off_hours: bool, days: int, as_json: bool) -> None:
    """Show when the file's request could start."""
    from provision.cli import show

    found = described(file).slots(days=days, off_hours=off_hours)
    (show.as_json if as_json else show.slots)(found)
    sys.exit(0 if found else ShortfallError.exit_code)


@main.command()
@click.argument("duration")
@cluster_option
@json_option
def extend(duration: str, as_json: bool) -> None:
    """Ask for more time, such as 1h; exit 0 only if all of it was granted."""
    from provision.cli import show

    extension = recorded().extend(duration)
    (show.as_json if as_json else show.extension)(extension)
    sys.exit(0 if extension.granted >= extension.asked else ShortfallError.exit_code)


@main.command()
@file_argument
@cluster_option
@json_option
def fetch(file: str | None, as_json: bool) -> None:
    """Fill the archive cache ahead of `up`."""
    from provision.cli import show

    (show.as_json if as_json else show.archives)(described(file).fetch())


@main.command()
@file_argument
@click.option("--force-deploy", is_flag=True, help="Image the nodes again, which wipes them.")
@click.option("--keep", is_flag=True, help="Keep a new job whose nodes fall short of the request.")
@click.option("--no-wait", is_flag=True, help="Book the nodes and return; a later `up` carries on.")
@click.option("--timings", is_flag=True, help="Show where the time went, by phase and task.")
@cluster_option
@json_option
def up(
    file: str | None, force_deploy: bool, keep: bool, no_wait: bool, timings: bool, as_json: bool
) -> None:
    """Make the cluster match its file.

    Run it again to resume after a failure, to repair the cluster or to apply a change.
    """
    from provision.cli import show, status
    from provision.cli.progress import for_stderr

    progress = for_stderr()
    try:
        found = described(file, progress).up(force_deploy=force_deploy, keep=keep, wait=not no_wait)
    finally:
        if timings:
            progress.table(progress.timings.HEADER, progress.timings.rows())
    (show.as_json if as_json else status.welcome)(found)


@main.command()
@click.option("--watch", is_flag=True, help="Keep it live, until Ctrl-C.")
@click.option("--interval", type=click.FloatRange(0), default=2, help="Seconds between looks.")
@cluster_option
@json_option
def status(watch: bool, interval: float, as_json: bool) -> None:
    """Show live health, use and the time left; exit 0 only if healthy."""
    from provision.cli import show, status

    if watch:
        (status.watch_as_json if as_json else status.watch)(recorded().watch(interval))
    found = recorded().status()
    (show.as_json if as_json else status.whole)(found)
    sys.exit(0 if found.healthy else 1)


@main.command()
@cluster_option
@json_option
def check(as_json: bool) -> None:
    """Run a small real job on every service."""
    from provision.cli import show

    checks = recorded().check()
    (show.as_json if as_json else show.checks)(checks)
    sys.exit(0 if all(each.passed for each in checks.values()) else 1)


for command in (*work.COMMANDS, *operate.COMMANDS, sweep.sweep):
    main.add_command(command)


@main.command()
@click.option("--list", is_flag=True, expose_value=False, help="Ignored; Ansible passes it.")
@click.option("--json", is_flag=True, expose_value=False, hidden=True)
@click.option("--format", "form", type=click.Choice(["json", "machinefile"]), default="json")
@cluster_option
def inventory(form: str) -> None:
    """Print the cluster as Ansible's dynamic inventory, or as MPI's machine file."""
    from provision.cli import show

    if form == "machinefile":
        click.echo(recorded().machinefile(), nl=False)
    else:
        show.as_json(recorded().inventory())


@main.command()
@click.argument("target", metavar="[NAME|FILE]", required=False, shell_complete=complete_cluster)
@click.option("--purge", is_flag=True, help="Also remove the data on local and ssh nodes.")
@click.option("--release", is_flag=True, help="Also end a job that the file adopted by its id.")
@cluster_option
def down(target: str | None, purge: bool, release: bool) -> None:
    """Stop the services and give the nodes back."""
    from provision.locate import NoSuchClusterError

    try:
        cluster = recorded(target)
    except NoSuchClusterError as error:
        # As after an earlier `down`, which is safe to repeat.
        click.echo(f"Nothing to do: {error}. {error.hint or ''}".rstrip(), err=True)
        return
    cluster.down(purge=purge, release=release)
    click.echo(f"{cluster.name} is down.", err=True)


@main.command("list")
@click.option("-a", "--all", "stopped_too", is_flag=True, help="Also stopped ones that keep data.")
@click.option(
    "--remote",
    metavar="FILE",
    type=click.Path(),
    help="Ask this file's testbed for your clusters' jobs, recorded here or not.",
)
@json_option
def list_clusters(stopped_too: bool, remote: str | None, as_json: bool) -> None:
    """List your clusters."""
    from provision.cli import show
    from provision.cli.progress import for_stderr
    from provision.cluster import Cluster

    if remote:
        (show.as_json if as_json else show.remote_jobs)(described(remote).list_remote())
        return
    listings = Cluster.list_all(progress=for_stderr())
    shown = [each for each in listings if stopped_too or each.state != "down"]
    (show.as_json if as_json else show.listings)(shown)
    if hidden := len(listings) - len(shown):
        click.echo(f"Stopped, with data kept: {hidden}. `--all` shows them.", err=True)


@main.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(shell: str) -> None:
    """Print the shell's completion script.

    For example, put this in ~/.bashrc: eval "$(provision completion bash)"
    """
    if script := get_completion_class(shell):
        click.echo(script(main, {}, "provision", "_PROVISION_COMPLETE").source())
