"""Settings files that the user supplies whole, and what we still add to them."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from .catalog import Product, SettingsFile
from .syntaxes import SYNTAXES
from .wording import unknown

MOST_BYTES = 1_000_000


def name_of(product: Product, given: str) -> str:
    """A settings file's name, less the extension that it may have been given with."""
    whole = {f"{name}.{file.extension}": name for name, file in product.files.items()}
    if given not in whole and given not in product.files:
        raise ValueError(unknown("settings file", given, whole if "." in given else product.files))
    return whole.get(given, given)


def load(file: SettingsFile, path: Path) -> str:
    """Without the BOM and the carriage returns, which a shell would take for text."""
    try:
        with path.open("rb") as stream:
            content = stream.read(MOST_BYTES + 1)
        if len(content) > MOST_BYTES:
            raise ValueError(f"it is over the limit of {MOST_BYTES:,} bytes")
        text = re.sub(r"\r\n?", "\n", content.decode("utf-8-sig")).removesuffix("\n") + "\n"
        if "\0" in text:
            raise UnicodeError
        SYNTAXES[file.syntax].read(text)
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeError:
        raise ValueError(f"{path}: it is not UTF-8 text") from None
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    return text


def problems(
    product: Product, files: Mapping[str, Any], locate: Callable[[str], Path]
) -> Iterator[tuple[tuple[str, ...], str]]:
    seen: dict[str, str] = {}
    for given, place in files.items():
        try:
            name = name_of(product, str(given))
            if seen.setdefault(name, given) != given:
                raise ValueError(f"this is the same file as {seen[name]!r}")
            if not (place and isinstance(place, str)):
                raise ValueError("should be the path of a file")
            load(product.files[name], locate(place))
        except ValueError as error:
            yield (str(given),), str(error)


def values(file: SettingsFile, text: str) -> dict[str, Any]:
    """What the text sets, less the placeholders that a copy of the official file has."""
    return {
        key: value
        for key, value in SYNTAXES[file.syntax].read(text).items()
        if not (key in file.placeholders and re.search(file.placeholders[key], str(value)))
    }


def additions(
    file: SettingsFile, settings: Mapping[str, Any], chosen: Mapping[str, Any]
) -> dict[str, Any]:
    """Those of our settings that the cluster needs, and that the user has not chosen."""
    return {
        key: value
        for key, value in settings.items()
        if any(re.search(pattern, key) for pattern in file.kept)
        and key not in chosen
        and file.rivals.get(key) not in chosen
    }
