"""Make the `ClusterContext` of a command, after checking that the command may use the cluster."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

from provision.common import paths
from provision.common.collection import files
from provision.common.destruction import Owner
from provision.common.records import DamagedError
from provision.common.schema import Overlay
from provision.errors import InputError, ProvisionError
from provision.lifecycle import ownership
from provision.model.context import ClusterContext
from provision.model.locate import locate
from provision.model.spec import BUILD_SUFFIX, Spec, read_spec
from provision.model.state import State, Store
from provision.progress import Progress
from provision.providers.base import why_not_ours


class NotUpError(ProvisionError):
    """The cluster has no nodes to work on."""


@dataclass(frozen=True)
class ContextFactory:
    """Makes contexts for the cluster of one name."""

    name: str
    file: Path
    progress: Progress
    # Used in place of the file's content, as for a sweep's `configure`.
    variant: Spec | None = None
    # Whether the user named the cluster itself, and not a file.
    by_name: bool = False
    # Whether a sweep is the caller. A sweep is not stopped by its own lock.
    for_sweep: bool = False

    @classmethod
    def find(cls, name_or_file: str | None, progress: Progress) -> Self:
        """Return the factory of the cluster that a command means. See `Cluster.find`."""
        found = locate(name_or_file, progress)
        if isinstance(found, Path):
            return cls(read_spec(found, progress).name, found.absolute(), progress)
        state, file = found
        if file and ownership.owner_of(state, file) is Owner.OTHER_PROJECT:
            # The first method that reads the state refuses, and names both files.
            return cls(state.spec.name, file, progress)
        return cls(state.spec.name, state.file, progress, by_name=not file)

    @cached_property
    def store(self) -> Store:
        return Store(self.name)

    def read_spec(self, overlay: Overlay | None = None) -> Spec:
        spec = self.variant or read_spec(self.file, self.progress, overlay)
        if spec.name != self.name:
            raise InputError(
                f"{self.file} now describes {spec.name}, not {self.name}",
                hint=f"Put the name back, or run `provision down {self.name}` first.",
            )
        return spec

    def read_state(self) -> State | None:
        """Return the stored state. Raise if it is another project's, or if `name` was edited."""
        state = self.store.read()
        if not state:
            self._require_not_renamed()
        elif not self.by_name:
            ownership.require_own_project(state, self.file)
        return state

    def from_state(self) -> ClusterContext:
        """Return a context for the cluster as it was last applied, whatever the file says now."""
        state = self.read_state() or State(file=self.file, spec=self.read_spec())
        ctx = ClusterContext.of(self.store, state, state.spec, self.progress)
        if self.variant:
            # Nobody is there to start a sweep again after a short outage.
            ctx.provider.wait_out_outages()
        return ctx

    def from_file(self, *, take_over: bool = False) -> ClusterContext:
        """Return a context that leads from the stored state to what the file says now."""
        spec = self.read_spec()
        state = (take_over and self.store.read()) or self.read_state()
        if state:
            self._require_not_renamed()
        state = state or State(file=self.file, spec=spec)
        was, wanted = state.spec.provider.fixed_keys, spec.provider.fixed_keys
        if state.nodes and state.spec.provider.type == spec.provider.type:
            was = {**was, **state.spec.provider.keys_fixed_by_nodes}
            wanted = {**wanted, **spec.provider.keys_fixed_by_nodes}
        if changed := [f"provider.{key}" for key in wanted if was.get(key) != wanted[key]]:
            keeps_data = state.spec.provider.adopted_job or not state.reservation
            purge = " --purge" if state.nodes and keeps_data else ""
            raise InputError(
                f"the cluster {self.name} exists with another {changed[0]}",
                hint=f"Run `provision down{purge} {self.name}` first, or choose another name.",
            )
        state = state.model_copy(update={"file": self.file})
        return ClusterContext.of(self.store, state, spec, self.progress)

    def without_state(self) -> ClusterContext:
        """Return a context that knows only the file."""
        spec = self.read_spec()
        return ClusterContext.of(self.store, State(file=self.file, spec=spec), spec, self.progress)

    def for_down(self) -> ClusterContext:
        """Return a context for `down`, which can find a scheduler's job without any state."""
        self._require_not_renamed()
        try:
            if self.store.read():
                return self.from_state()
        except DamagedError as error:
            if not (ctx := self.without_state()).spec.provider.has_scheduler:
                raise
            self.progress.warn(f"{error}; looking for the job by its name")
            return ctx
        ctx = self.without_state()
        if not (ctx.spec.provider.has_scheduler or self.store.has_ended()):
            self.progress.note(
                f"There is no record of {self.name}, so nothing was stopped. "
                f"If it was lost, `provision up {self.file}` finds the cluster again."
            )
        return ctx

    @contextmanager
    def temporary(self, *, ignore_state: bool = False) -> Iterator[ClusterContext]:
        """Yield a context for a query, which leaves no folder for a cluster that does not exist."""
        ctx = self.without_state() if ignore_state else self.from_file()
        with (
            TemporaryDirectory(prefix="provision-") as scratch,
            ctx if ctx.folder.exists() else replace(ctx, folder=Path(scratch)) as opened,
        ):
            yield opened

    @contextmanager
    def live(self, *, only_reads: bool = False) -> Iterator[ClusterContext]:
        """Yield the context of a cluster that is up."""
        with self.from_state() as ctx:
            self.require_up(ctx, only_reads=only_reads)
            yield ctx

    @contextmanager
    def locked_live(self, *, may_be_stopped: bool = False) -> Iterator[ClusterContext]:
        """Like `live`, under the cluster's lock. A stopped cluster still has its nodes and data."""
        with self.locked(), self.from_state() as ctx:
            if not (may_be_stopped and ctx.state.phase == "down" and ctx.has_nodes()):
                self.require_up(ctx)
            yield ctx

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Wait for other commands on the cluster. Refuse if a sweep is using the cluster."""
        self.require_no_sweep()
        with self.store.locked(self.progress):
            self.require_no_sweep()
            yield

    def require_up(self, ctx: ClusterContext, *, only_reads: bool = False) -> None:
        hint = f"Run `provision up {self.file}`."
        if not ctx.nodes or ctx.state.phase == "down":
            raise NotUpError(f"the cluster {self.name} is not up", hint=hint)
        if ctx.reservation and not ctx.has_nodes():
            ended = why_not_ours(ctx.reservation.job, ctx.provider.last_seen_job())
            raise NotUpError("\n".join(filter(None, [ended, ctx.provider.why_ended()])), hint=hint)
        if not (only_reads or self.store.user_activity.exists()):
            self.note_activity()

    def note_activity(self, stored: str = "") -> None:
        """Tell a sweep that the user has used its cluster. `stored` describes what was copied."""
        if self._is_held_by_sweep:
            paths.write_atomically(self.store.user_activity, stored)

    def drop_sweep_permissions(self) -> None:
        """Make the cluster of a killed sweep the user's."""
        if self._is_held_by_sweep:
            self.store.sweep_permissions.unlink(missing_ok=True)
            files.sync(self.store.folder)

    @property
    def _is_held_by_sweep(self) -> bool:
        return not self.variant and self.store.sweep_permissions.exists()

    def _require_not_renamed(self) -> None:
        is_build = self.variant and self.name.endswith(BUILD_SUFFIX)
        if not (self.by_name or is_build):
            ownership.require_not_renamed(self.name, self.file, self.progress)

    def require_no_sweep(self) -> None:
        if self.for_sweep or not self.store.sweep_lock.exists():
            return
        # Imported late, as `status` takes no lock.
        from filelock import FileLock, Timeout

        try:
            # Another command may be making the same check.
            FileLock(self.store.sweep_lock).acquire(timeout=0.5).lock.release()
        except Timeout:
            raise InputError(
                f"a sweep is using the cluster {self.name}, so nothing else may change it",
                hint="Wait for the sweep, or end it with Ctrl-C or `kill`. "
                "`provision sweep status` shows its process.",
            ) from None
