from __future__ import annotations


class ModuleDocFragment:
    """The options of the modules that unpack archives."""

    DOCUMENTATION = """
options:
  archives:
    description: What to install, unless it is there.
    type: list
    elements: dict
    required: true
    suboptions:
      product:
        description: What it holds.
        type: str
        required: true
      checksum:
        description: Its digest as C(ALGORITHM:HEX).
        type: str
        required: true
      file_name:
        description: Keep the file whole, under this name.
        type: str
      size:
        description: In bytes.
        type: int
        required: true
      digests:
        description: The SHA-256 of each of its pieces, joined and in Base64.
        type: str
        required: true
  install_dir:
    description: Where to unpack. Nodes may share this folder.
    type: path
    required: true
  base_dir:
    description: The node's folder.
    type: path
    required: true
  role:
    description: The role that claims the installs.
    type: str
    required: true
  draft:
    description: What ends the names of the temporary folders.
    type: str
    required: true
  inbox:
    description: The name of the file in each of them that the controller may write.
    type: str
    required: true
  escalated:
    description: Whether the controller logs in as another account than this one.
    type: bool
    required: true
"""
