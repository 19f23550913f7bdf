# SPDX-License-Identifier: GPL-3.0-or-later
"""The base class of the collection's actions, and their one way to call a node."""

from __future__ import annotations

import gc
import json
import os
import shlex
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from ansible import constants
from ansible.errors import AnsibleFileNotFound
from ansible.plugins.action import ActionBase
from ansible.template import Templar, trust_as_template

from ..module_utils.steps import detached, step
from . import node_code
from .work import Call, HostWork, Output, Secret, Work, WorkFolder, call

Result = dict[str, Any]
# Ansible loads an action before it forks, so each fork finds these things done.
_SOURCES = node_code.packed("steps", "transfer")
# This loads Ansible's filters and builds Jinja's lexer.
Templar().template(trust_as_template("{{ 0 | default(0) }}"))
# A collection in a fork would write to every inherited object, and so copy Ansible's memory.
os.register_at_fork(after_in_child=gc.freeze)
# Python itself would read a script from its input byte by byte.
_START = "import sys; exec((open(sys.argv[1], 'rb') if sys.argv[1:] else sys.stdin.buffer).read())"


class NodeError(ValueError):
    """A call to a node has failed."""


class Action(ActionBase):
    """An action that reports a ValueError as the task's whole message."""

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> Result:
        super().run(tmp, task_vars)
        self.variables = task_vars or {}
        self.host: str = self.variables["inventory_hostname"]
        self.folder = WorkFolder(Path(constants.DEFAULT_LOCAL_TMP, "provision-work"))
        self.result: Result = {"changed": False}
        try:
            self.act(**plain(self._templar.template(self._task.args)))
        except (ValueError, OSError) as error:
            self.result |= {"failed": True, "msg": str(error)}
        return self.result

    @abstractmethod
    def act(self, *args: Any, **options: Any) -> None:
        """Run the task with its options, and add to `result`."""

    @cached_property
    def work(self) -> HostWork:
        return self.folder.work(self.host) or HostWork({})

    def find(self, inventory_dir: str | None, place: str) -> Path | None:
        """Look where `copy` would, and beside the inventory."""
        # The collection's own playbook lies in none of the user's folders.
        for name in (place, str(Path(inventory_dir or "", place))):
            with suppress(AnsibleFileNotFound):
                return Path(self._find_needle("files", name)).absolute()
        return None

    def works(self, services: Sequence[str] | None = None) -> dict[str, Work]:
        """Return this host's work for these services, or else for those of the last plan."""
        every = self.work.services
        return {name: every[name] for name in services or self.work.planned if name in every}

    def calls_of(self, name: str, services: Sequence[str] | None = None) -> list[Call]:
        """Return a step's calls for this host. Services may ask for the same thing."""
        found: list[Call] = []
        for work in self.works(services).values():
            found += [each for each in work.calls.get(name, ()) if each not in found]
        return found

    def in_background(self, calls: Sequence[Call]) -> Call:
        return call(detached.begin, self.work.node["base_dir"], calls)

    def end_of_background(self) -> list[Call]:
        """Return the call that awaits what the step before began, if it began anything."""
        if not self.folder.outputs(self.host).get("in_background"):
            return []
        self.folder.save_outputs(self.host, {"in_background": False})
        return [call(detached.finish, self.work.node["base_dir"])]

    def run_calls(self, calls: Sequence[Call]) -> dict[str, Any]:
        """Make calls to this host's node, if there are any, and keep their outputs."""
        if not calls:
            return {}
        outputs = self.send(calls, shlex.quote(self.work.node["python"]))
        if kept := {key: outputs[key] for key in outputs.keys() - {"relay", "states"}}:
            self.folder.save_outputs(self.host, kept)
        return outputs

    def send(self, calls: Sequence[Call], python: str) -> dict[str, Any]:
        """Make calls in one command and return their outputs. `python` is shell text."""
        arguments = [self._filled(calls), bool(self._task.check_mode), bool(self._task.diff)]
        request = json.dumps([step.main.__module__, step.main.__name__, arguments, {}])
        script = f"packed = {_SOURCES!r}\ncall = {request!r}\n{node_code.LOADER}".encode()
        command = f"{self._compute_environment_string()} {python} -c {shlex.quote(_START)}".strip()
        if self._is_pipelining_enabled("new"):
            done = self._low_level_execute_command(command, in_data=script)
        else:
            folder = self._connection._shell.tmpdir or self._make_tmp_path()
            self._transfer_data(file := f"{folder}/provision.py", script)
            self._fixup_perms2([folder, file], execute=False)
            done = self._low_level_execute_command(f"{command} {shlex.quote(file)}")
        _before, mark, text = done["stdout"].rpartition(step.RESULT_MARK)
        if not mark:
            cause = (done["stderr"] + done["stdout"]).strip()[-2000:]
            raise NodeError(f"the node gave no result: {cause or 'the command was ended'}")
        answer = json.loads(text.splitlines()[0])
        for key in ("changes", "diff", "warnings"):
            if answer.get(key):
                self.result[key] = [*self.result.get(key, ()), *answer[key]]
        self.result["changed"] |= bool(answer.get("changes"))
        if answer.get("failed"):
            raise NodeError(answer["msg"])
        return dict(answer["outputs"])

    def _filled(self, value: Any) -> Any:
        """Put in the secrets and the other hosts' outputs."""
        if isinstance(value, Secret):
            return value.read()
        if isinstance(value, Output):
            host, _slash, name = value.rpartition("/")
            if name not in (outputs := self.folder.outputs(host)) and not self._task.check_mode:
                raise ValueError(f"{host} has not given its {name}; run with the tag `configure`")
            return outputs.get(name)
        if isinstance(value, dict):
            return {key: self._filled(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            # A Secret is a str too.
            # pylint: disable-next=unidiomatic-typecheck
            return [item if type(item) is str else self._filled(item) for item in value]
        return value


def plain(value: Any) -> Any:
    """Return a value without Ansible's own types, which would be evaluated or encrypted again."""
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, Mapping):
        return {plain(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set):
        return [plain(item) for item in value]
    if isinstance(value, int | float):
        return int(value) if isinstance(value, int) else float(value)
    return str.__str__(str(value))
