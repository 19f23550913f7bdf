from __future__ import annotations

DOCUMENTATION = """
module: relay
short_description: Start the process by which a node receives archives and passes them on
description:
  - M(provision.cluster.unpack) must follow, and ends that process.
  - The controller downloads an archive once, when the first node lacks it.
  - Returns the archives that are really C(lacking), and C(lenders), which maps hosts to the
    installs that M(provision.cluster.lend) should ask of them.
author: The provision maintainers (!UNKNOWN)
options:
  role:
    description: The role that claims the installs, until M(provision.cluster.remove).
    type: str
    required: true
  archives:
    description: Tar archives, whose top folder may have any name.
    type: list
    elements: dict
    required: true
    suboptions:
      product:
        description: What it holds, which begins the folder's name. V(python) is compiled.
        type: str
        required: true
      checksum:
        description: Its digest as C(ALGORITHM:HEX).
        type: str
        required: true
      path:
        description: Where it is on the controller.
        type: str
      urls:
        description: Where the controller may download it, if there is no path.
        type: list
        elements: str
      published:
        description: The URLs that told the checksum. They are asked again if the download fails.
        type: list
        elements: str
      file_name:
        description: Keep the file whole, under this name.
        type: str
"""

EXAMPLES = """
- name: Get ready for Hadoop
  provision.cluster.relay:
    role: hadoop
    archives:
      - {product: hadoop, path: /srv/hadoop-3.5.0.tar.gz, checksum: "sha256:{{ digest }}"}
  register: relay
"""
