"""What the services that come as an Apache archive have in common."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated, Any, ClassVar

from pydantic import ValidationInfo, field_validator

from provision import archives
from provision.collection import Series, catalog, numbers
from provision.schema import Location, context_of, refuse_all, unknown
from provision.schema.values import Checksum, Setting, matching, source_of
from provision.services.base import Service
from provision.services.java import JavaVersion, major

Version = Annotated[
    str, matching(r"[0-9]+(\.[0-9]+){0,3}(-[A-Za-z0-9.-]+)?", "should be a version such as 3.5.0")
]
Mirror = Annotated[str, matching(r"https?://\S+", "should be an http:// or https:// URL")]
Config = dict[str, dict[str, Setting] | None]

_RELEASES = ("apache", "registry")
_SHELL_VARIABLE = "[A-Za-z_][A-Za-z0-9_]*"
_NOT_PLAIN = "takes a plain value: write nested keys with dots, and quote one that starts with {"


class Packaged(Service):
    archive: ClassVar[archives.Product]

    source: Annotated[str, source_of(*_RELEASES)] = "apache"
    # None takes the version of the user's own archive.
    version: Version | None = None
    mirror: Mirror | None = None
    checksum: Checksum | None = None
    java: JavaVersion | None = None
    config: Config = {}  # noqa: RUF012 (pydantic copies it)

    @field_validator("version")
    @classmethod
    def _supported(cls, version: str | None, info: ValidationInfo) -> str | None:
        if version:
            cls.require_fit(version, None)
        elif info.data.get("source") in _RELEASES:
            return catalog()[cls.name].default_version
        return version

    @field_validator("mirror")
    @classmethod
    def _mirrors_apache(cls, mirror: str | None, info: ValidationInfo) -> str | None:
        if mirror and info.data.get("source", "apache") != "apache":
            raise ValueError("a mirror goes with `source: apache`")
        return mirror

    @field_validator("checksum")
    @classmethod
    def _not_assembled(cls, checksum: str | None, info: ValidationInfo) -> str | None:
        if checksum and info.data.get("source") == "registry":
            raise ValueError("`source: registry` is assembled here, so it has no checksum")
        return checksum

    @field_validator("java")
    @classmethod
    def _java_fits(cls, java: str | None, info: ValidationInfo) -> str | None:
        bound, context = java, context_of(info)
        if context and not java:
            # A bad value there is reported there.
            with suppress(ValueError):
                bound = major(str(context.peek("services", "java", "version")))
        if info.data.get("version"):
            cls.require_fit(info.data["version"], bound)
        return java

    @field_validator("config")
    @classmethod
    def _writable(cls, config: Config) -> Config:
        refuse_all(cls._config_problems(config))
        return config

    @classmethod
    def _config_problems(cls, config: Config) -> Iterator[tuple[Location, str]]:
        files = catalog()[cls.name].files
        for file, properties in config.items():
            if file not in files:
                yield (file,), unknown("settings file", file, files)
                continue
            extension = files[file].extension
            for key, value in (properties or {}).items():
                if not re.fullmatch(_SHELL_VARIABLE if extension == "sh" else "[ -~]+", key):
                    yield (file, key), f"{file} cannot hold the key {key!r}"
                if value is None and key in files[file].needed:
                    yield (file, key), "provision needs this property; give it a value or omit it"
                items = value if isinstance(value, list) else [value]
                if extension != "yaml" and any(isinstance(item, dict | list) for item in items):
                    yield (file, key), _NOT_PLAIN

    @classmethod
    def require_fit(cls, version: str, java: str | None) -> Series:
        """Raise ValueError unless we can run this version, on this Java if one is given."""
        product = catalog()[cls.name]
        series = product.series_of(version)
        if not series:
            oldest = next(iter(product.series)).removesuffix(".0")
            raise ValueError(
                f"{product.title} {version} is not supported; we run {oldest} and later"
            )
        if java and int(java) not in series.java:
            fitting = " or ".join(map(str, sorted(series.java)))
            raise ValueError(
                f"{product.title} {version} runs on Java {fitting}, not {java}; "
                f"give it `java: {series.java[0]}` or take another version"
            )
        return series

    @property
    def release(self) -> str | None:
        """The version to fetch. A series such as 3.5 means its latest release that we know."""
        if not self.version or self.source not in _RELEASES or "-" in self.version:
            return self.version
        parts, series = numbers(self.version), self.product.series_of(self.version)
        if series and numbers(series.latest)[: len(parts)] == parts:
            return series.latest
        return ".".join(map(str, parts + (0,) * (3 - len(parts))))

    def warning_about(self, version: str) -> str | None:
        series = self.product.series_of(version)
        if series and ("-" in version or numbers(version) > numbers(series.latest)):
            return (
                f"{self.product.title} {version} is not a release that we know; "
                f"using the rules of {series.latest}"
            )
        return None

    def variables(self, cluster_name: str) -> dict[str, Any]:
        return {"java_version": self.java, "config": self.config}
