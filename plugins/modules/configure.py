from __future__ import annotations

DOCUMENTATION = """
module: configure
short_description: Write the files of the planned services
description:
  - First does the work of M(provision.cluster.unpack), unless that has been done.
  - Makes one call to the node, which also records each service's deployment.
  - Removes the files that it wrote earlier and no longer wants, but not the user's own.
author: The provision maintainers (!UNKNOWN)
"""

EXAMPLES = """
- name: Write the files of the planned services
  provision.cluster.configure:
"""

RETURN = """
changes:
  description: What has changed on the node, or would have in check mode.
  returned: changed
  type: list
  elements: str
copied_directly:
  description: Why the node got a copy of its own.
  returned: if the chain did not serve the node
  type: str
java_homes:
  description: The home of each service's JDK.
  returned: success
  type: dict
"""
