from __future__ import annotations

DOCUMENTATION = """
module: jdk
short_description: Install a JDK from the distribution's package, or else choose an archive
description:
  - Returns its C(home), and in C(lacking) the archive that is still to be unpacked there.
  - If there is none to be had, fails with C(missing), the C(version) and C(architecture) of an
    archive that would do.
author: The provision maintainers (!UNKNOWN)
options:
  jdk:
    description: The choice that M(provision.cluster.plan) made.
    type: dict
    required: true
"""

EXAMPLES = """
- name: Install Java
  provision.cluster.jdk:
    jdk: "{{ plan.jdk }}"
"""
