"""Send an archive only to the nodes that lack it."""

from __future__ import annotations

from typing import Any, cast

from ..plugin_utils.action import Action
from ..plugin_utils.sources import Source


class ActionModule(Action):
    def act(self, install_dir: str, base_dir: str, role: str, **source: Any) -> dict[str, Any]:
        return self.install(cast(Source, source), install_dir, base_dir, role)
