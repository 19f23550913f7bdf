"""What the services that run daemons have in common."""

import re
from collections.abc import Mapping
from typing import Any, ClassVar

from pydantic import GetJsonSchemaHandler, ValidationInfo, field_validator
from pydantic_core import CoreSchema

from provision.collection import catalog, properties
from provision.schema import refuse_all
from provision.schema.json_schema import Schema
from provision.schema.values import Setting
from provision.services.base import Service

Config = dict[str, dict[str, Setting] | None]

GUARDED = "`secure` sets this; with `secure: false`, it is yours to choose"


class Supervised(Service):
    """Its role's `product.yml` lists the daemons and settings files that the commands act on."""

    # The settings that `secure` stands for, by file.
    guards: ClassVar[Mapping[str, tuple[str, ...]]] = {}
    # The role's variable for the file of its secret, if it has one.
    secret_variable: ClassVar[str | None] = None

    secure: bool = True
    """Whether the service asks who is calling."""
    config: Config = {}  # noqa: RUF012 (pydantic copies it)
    """Settings file, less its extension → key → value. It wins over the defaults."""

    @classmethod
    def __get_pydantic_json_schema__(
        cls, core: CoreSchema, handler: GetJsonSchemaHandler
    ) -> Schema:
        """Lets editors offer the product's settings files."""
        schema, files = handler(core), catalog()[cls.name].files
        config = handler.resolve_ref_schema(schema)["properties"]["config"]
        config["properties"] = {
            name: {
                "description": f"Key → value, for {name}.{file.extension}.",
                "type": ["object", "null"],
            }
            for name, file in files.items()
            if file.syntax != "markup"
        }
        config["additionalProperties"] = False
        return schema

    @field_validator("config", mode="before")
    @classmethod
    def _by_file(cls, config: object) -> object:
        files = catalog()[cls.name].files
        refuse_all(
            ((key,), f"a setting goes below the name of its file, as in `{file}: {{{key}: …}}`")
            for key, value in (config.items() if isinstance(config, dict) else ())
            if isinstance(value, str) and key not in files
            for file in [name for start, name in cls.prefixes.items() if re.match(start, key)][:1]
        )
        return config

    @field_validator("config")
    @classmethod
    def _writable(cls, config: Config, info: ValidationInfo) -> Config:
        problems = list(properties.problems(catalog()[cls.name], config))
        problems += [((file, key), GUARDED) for file, key in cls._guarded(config, info)]
        refuse_all(problems)
        return config

    @classmethod
    def _guarded(cls, config: Mapping[str, Any], info: ValidationInfo) -> list[tuple[str, str]]:
        guards = cls.guards.items() if info.data.get("secure") else ()
        return [(file, k) for file, keys in guards for k in keys if k in (config.get(file) or {})]

    def credentials(self, secret: str) -> dict[str, str]:
        """What a client of the user's own has to present."""
        return {}

    def has_chosen(self, file: str, key: str) -> bool:
        """Whether the cluster's file has a say in this setting."""
        return key in (self.config.get(file) or {})

    def variables(self, cluster_name: str) -> dict[str, Any]:
        return {"config": self.config}
