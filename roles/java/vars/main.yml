---
__java_packages:
  apt-get:
    name: openjdk-{}-jdk-headless
    # A node in a closed VLAN has no mirror, and should find that out soon.
    refresh: [apt-get, -o, Acquire::Retries=0, -o, Acquire::http::Timeout=15, update]
    install: [apt-get, -o, DPkg::Lock::Timeout=300, install, --yes, --no-install-recommends]
  dnf:
    name: java-{}-openjdk-devel
    refresh: [dnf, makecache]
    install: [dnf, install, --assumeyes]

__java_versions: "{{ java_versions | map('int') }}"
__java_user_archive_suits: "{{ java_archive is truthy and (not java_version or java_version | int in __java_versions) }}"

__java_archives: >-
  {{ [{'archive': java_archive, 'checksum': java_checksum, 'version': java_version}] if __java_user_archive_suits
     else java_fallbacks | selectattr('version', 'in', __java_versions)
                         | selectattr('architecture', 'eq', provision_node.architecture) }}
