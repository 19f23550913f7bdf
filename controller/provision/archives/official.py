"""Releases from their makers' sites, checked against the digests published beside them."""

import json
import re
from pathlib import Path

from provision.archives import web
from provision.archives.cache import Origin, digest
from provision.archives.model import Product
from provision.errors import InputError, ProvisionError
from provision.progress import Progress

# The first drops superseded releases; the second keeps them all, but is slow.
APACHE_ROOTS = ("https://dlcdn.apache.org", "https://archive.apache.org/dist")
ADOPTIUM_API = "https://api.adoptium.net"


class ApacheRelease(Origin):
    def __init__(self, product: Product, version: str, mirror: str | None) -> None:
        roots = [mirror.rstrip("/")] if mirror else APACHE_ROOTS
        self._urls = [f"{root}/{product.release_path.format(version=version)}" for root in roots]
        super().__init__(f"the {product.name} {version} release", key=f"apache {self._urls[0]}")

    def deliver(self, target: Path, progress: Progress) -> str:
        failures: list[ProvisionError] = []
        for url in self._urls:
            try:
                sha512 = _published_sha512(f"{url}.sha512")
                return _download_checked(url, "sha512", sha512, target, progress)
            except ProvisionError as failure:
                failures.append(failure)
        reasons = "; ".join(map(str, failures))
        if faults := [each for each in failures if not isinstance(each, web.NotFoundError)]:
            raise ProvisionError(f"cannot fetch {self.name}: {reasons}", hint=faults[0].hint)
        raise InputError(
            f"{self.name} was not found: {reasons}",
            hint="Check `version`. Mirrors often carry only the latest releases.",
        )


class TemurinRelease(Origin):
    """The latest Temurin of a major version, at the time of the first fetch."""

    def __init__(self, major: int, architecture: str) -> None:
        platform = {"x86_64": "x64"}.get(architecture, architecture)
        self._query = (
            f"{ADOPTIUM_API}/v3/assets/latest/{major}/hotspot"
            f"?architecture={platform}&image_type=jdk&os=linux&vendor=eclipse"
        )
        super().__init__(f"Temurin {major} for {architecture}", key=self._query)

    def deliver(self, target: Path, progress: Progress) -> str:
        try:
            package = json.loads(web.text(self._query))[0]["binary"]["package"]
            url, sha256 = package["link"], package["checksum"]
        except (web.NotFoundError, IndexError) as error:
            raise InputError(f"there is no {self.name}", hint="Check the Java version.") from error
        except (ValueError, KeyError, TypeError) as error:
            raise ProvisionError(
                f"{web.shown(self._query)} did not answer with a list of releases",
                hint="A proxy may be answering in its place; `source: registry` avoids the site.",
            ) from error
        return _download_checked(url, "sha256", sha256, target, progress)


def _published_sha512(url: str) -> str:
    """Read a bare, GNU or BSD digest, or GnuPG's groups of eight digits."""
    found = re.search(r"(?<![\w.-])(?:[0-9a-f]{8}\s*){16}", web.text(url).lower())
    if found is None:
        raise ProvisionError(
            f"{web.shown(url)} holds no SHA-512 digest",
            hint="A proxy or a login page may be answering in the site's place.",
        )
    return "".join(found[0].split())


def _download_checked(
    url: str, algorithm: str, published: str, target: Path, progress: Progress
) -> str:
    stamp = web.download(url, target, progress)
    if digest(target, algorithm) != published:
        raise ProvisionError(
            f"{web.shown(url)} does not match its published {algorithm} checksum",
            hint="The download was discarded. Try again, or use another mirror or source.",
        )
    return stamp
