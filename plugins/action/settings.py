"""Render a role's templates on the controller, so that one module run writes them all."""

from __future__ import annotations

from typing import Any

from ansible.errors import AnsibleActionFail
from ansible.plugins.action import ActionBase
from ansible.template import trust_as_template

from ..plugin_utils.catalog import ROLES, catalog
from ..plugin_utils.properties import fingerprints, merge


class ActionModule(ActionBase):
    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        args = dict(self._task.args)
        product = catalog()[args.pop("product")]
        settings = merge(args.pop("defaults", {}), args.pop("config", None) or {})
        if unknown := sorted(settings.keys() - product.files.keys()):
            raise AnsibleActionFail(
                f"{product.name}_config names the file {unknown[0]!r}; "
                f"the known ones are {', '.join(product.files)}"
            )
        folders = [str(ROLES / role / "templates") for role in (product.name, "common")]

        def render(template: str, **variables: Any) -> str:
            templar = self._templar.copy_with_new_env(
                searchpath=folders,
                available_variables={**(task_vars or {}), "settings": settings, **variables},
            )
            source = trust_as_template(f"{{% include '{template}' %}}")
            return str(templar.template(source, overrides={"trim_blocks": True}) or "")

        files = {path: render(template) for path, template in args.pop("templates", {}).items()}
        extended = []
        for name, properties in settings.items():
            file = product.files[name]
            path = f"{args['conf_dir']}/{name}.{file.extension}"
            files[path] = render(file.template, properties=properties)
            if file.extends_stock:
                extended.append(path)

        module_args = {**args, "files": files, "extended": extended}
        return {
            **self._execute_module(module_args=module_args, task_vars=task_vars),
            "settings": settings,
            "fingerprints": fingerprints(product, settings),
        }
