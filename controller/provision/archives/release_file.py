"""Read the `release` file at the top of a JDK."""

import re

from provision.archives.model import Contents, canonical_architecture


def describe_jdk(release: str) -> Contents | None:
    fields = dict(re.findall(r'^(\w+)="(.*)"', release, re.MULTILINE))
    # Java 8 calls itself 1.8.0_452.
    version = re.match(r"(?:1\.)?(\d+(?:[._]\d+)*)", fields.get("JAVA_VERSION", ""))
    if version is None:
        return None
    architecture = canonical_architecture(fields.get("OS_ARCH", ""))
    return Contents("java", version[1].replace("_", "."), architecture or None)
