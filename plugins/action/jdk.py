# SPDX-License-Identifier: GPL-3.0-or-later
"""Get the JDK that the plan chose: install the distribution's package, or else name an archive."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..module_utils.installs import install_name
from ..plugin_utils import releases, sources
from ..plugin_utils.action import Action
from ..plugin_utils.sources import Source


class ActionModule(Action):
    def act(self, jdk: Mapping[str, Any]) -> dict[str, Any]:
        node, version = self.variables.get("provision_node"), jdk["version"]
        reason = "no package of it may be installed there"
        if jdk.get("package"):
            script = node["distribution"]["install"]
            result = self.call(
                "jdk_package", version=version, install=["sh", "-c", script, "sh", jdk["package"]]
            )
            if "reason" not in result:
                return result
            reason = result["reason"]
        try:
            source = jdk.get("source") or self._archive(jdk, node["architecture"])
        except ValueError as error:
            return {
                "failed": True,
                "msg": f"The node has no JDK {version}, and {reason}. Nor is there an archive: "
                f"{error}. Set java_archive, java_fallbacks or java_mirror.",
                "missing": {"version": version, "architecture": node["architecture"]},
            }
        home = f"{node['install_dir']}/{install_name('java', source['checksum'])}"
        return {"home": home, "lacking": [] if home in node["installs"] else [source]}

    def _archive(self, jdk: Mapping[str, Any], architecture: str) -> Source:
        if fallback := jdk["fallback"]:
            checksum = fallback["checksum"] and releases.checksum(fallback["checksum"])
            return self.own_archive("java", fallback["archive"], checksum)
        given = self.variables.inputs("java")
        if not given["java_download"]:
            raise ValueError("java_download is off")
        return sources.temurin(jdk["version"], architecture, given["java_mirror"])
