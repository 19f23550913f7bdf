"""Send an archive only to the nodes that lack it."""

from __future__ import annotations

import hashlib
import secrets
import shlex
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleActionFail
from ansible.plugins.action import ActionBase


class ActionModule(ActionBase):
    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        args = dict(self._task.args)
        if not args.get("archive"):
            raise AnsibleActionFail(f"set {args['product']}_archive to a release archive")
        source = args.pop("archive")
        if not args.get("checksum"):
            with Path(self._find_needle("files", source)).open("rb") as file:
                args["checksum"] = "sha256:" + hashlib.file_digest(file, "sha256").hexdigest()

        def unpack(archive: str | None) -> dict[str, Any]:
            module_args = {**args, "archive": archive}
            return dict(self._execute_module(module_args=module_args, task_vars=task_vars))

        if self._connection.transport == "local":
            return unpack(self._find_needle("files", source))
        result = unpack(None)
        if not result.get("needs_archive"):
            return result
        # Beside its destination: the login's home may be small, or shared over NFS.
        upload = str(Path(result["home"]).with_name(f".upload-{secrets.token_hex(8)}"))
        try:
            self._transfer_file(self._find_needle("files", source), upload)
            return unpack(upload)
        finally:
            self._low_level_execute_command(f"rm -f {shlex.quote(upload)}")
