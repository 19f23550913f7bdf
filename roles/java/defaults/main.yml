---
# The major version, such as 17. It also binds each product that names none of its own.
java_version: null

# The major versions that will do, best first.
java_versions: ["{{ java_version or 17 }}"]

# A JDK archive on the controller, and its digest as ALGORITHM:HEX. If set, it is always used.
java_archive: null
java_checksum: null

# Archives for the nodes that have no suitable JDK and can't install a package.
# Each has a `version`, an `architecture` (as `uname -m` prints it), an `archive` and a `checksum`.
java_fallbacks: []
