"""Where an install comes from. Only a node that lacks it causes the large download."""

from __future__ import annotations

import lzma
import re
import tarfile
import zlib
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Any, NotRequired, TypedDict

from . import cache, releases
from .catalog import Product


class Source(TypedDict):
    product: str
    version: str
    checksum: str
    # A file on the controller, or else the URLs to try.
    path: NotRequired[str]
    urls: NotRequired[list[str]]
    # Set for a single file, which is installed under this name and not unpacked.
    file_name: NotRequired[str]
    holds: NotRequired[list[str]]
    scala: NotRequired[str]
    architecture: NotRequired[str]


def official(product: Product, version: str, mirror: str | None, checksum: str | None) -> Source:
    roots = [mirror.rstrip("/")] if mirror else releases.APACHE_ROOTS
    urls = [f"{root}/{product.release_path.format(version=version)}" for root in roots]
    checksum = checksum or _published(urls, "sha512")
    return Source(product=product.name, version=version, checksum=checksum, urls=urls)


def temurin(major: int, architecture: str, mirror: str | None) -> Source:
    """The latest build of that major version at the time of the first call."""
    api = mirror.rstrip("/") if mirror else releases.ADOPTIUM_API
    query = releases.temurin_query(api, major, architecture)

    def ask(url: str) -> tuple[str, str]:
        try:
            return releases.temurin_package(cache.text(url))
        except (LookupError, TypeError):
            raise ValueError(f"it lists no Temurin {major} for {architecture}") from None

    url, sha256 = cache.remembered(query, lambda: cache.first_of([query], ask))
    return Source(product="java", version=str(major), checksum=f"sha256:{sha256}", urls=[url])


def connector(version: str, scala: str, mirror: str | None) -> Source:
    repository = mirror.rstrip("/") if mirror else releases.MAVEN_CENTRAL
    urls = [releases.jar_url(repository, *releases.connector_artifact(version, scala))]
    checksum = _published(urls, "sha1")
    return Source(
        product="connector", version="", checksum=checksum, urls=urls, file_name="connector.jar"
    )


def own_connector(path: Path) -> Source:
    checksum = cache.digest(path, "sha256")
    return Source(
        product="connector",
        version="",
        checksum=checksum,
        path=str(path),
        file_name="connector.jar",
    )


def own_archive(product: Product, path: Path, checksum: str | None) -> Source:
    """Its version is read from its contents, and again only if the file changes."""
    algorithm = checksum.partition(":")[0] if checksum else "sha256"
    status = path.stat()
    edition = [status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns]
    source: Source = cache.remembered(
        [product.name, str(path), algorithm, edition],
        lambda: {
            **_contents(product, path),
            "product": product.name,
            "checksum": cache.digest(path, algorithm),
            "path": str(path),
        },
    )
    if checksum and source["checksum"] != checksum:
        raise ValueError(
            f"its checksum is {source['checksum']}, but {product.name}_checksum is {checksum}"
        )
    return source


def local_copy(source: Source) -> Path:
    if "path" in source:
        return Path(source["path"])
    return cache.download(source["urls"], source["checksum"])


def _published(urls: Sequence[str], algorithm: str) -> str:
    def read(url: str) -> str:
        digest = releases.published_digest(cache.text(url), algorithm)
        if not digest:
            raise ValueError("it holds no digest")
        return f"{algorithm}:{digest}"

    beside = [f"{url}.{algorithm}" for url in urls]
    return str(cache.remembered(beside, lambda: cache.first_of(beside, read)))


def _contents(product: Product, path: Path) -> dict[str, Any]:
    found: dict[str, Any] = {}
    holds: set[str] = set()
    try:
        with tarfile.open(path) as tar:
            for member in tar:
                name = "/".join(PurePosixPath(member.name).parts[1:])
                holds.update(key for key, regex in product.notable.items() if re.match(regex, name))
                if product.main_jar_prefix and (jar := product.main_jar.fullmatch(name)):
                    found = jar.groupdict()
                elif product.name == "java" and name == "release":
                    stream = tar.extractfile(member)
                    text = stream.read(1 << 16).decode(errors="replace") if stream else ""
                    if jdk := releases.describe_jdk(text):
                        found = {"version": jdk[0], "architecture": jdk[1]}
                if found and len(holds) == len(product.notable):
                    break
    except (tarfile.TarError, EOFError, OSError, zlib.error, lzma.LZMAError):
        raise ValueError("it is damaged, or not a tar archive") from None
    if not found:
        raise ValueError(f"it holds no binary release of {product.title} below one top folder")
    return {**found, "holds": sorted(holds)}
