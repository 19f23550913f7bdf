---
galaxy_info:
  author: The provision maintainers
  description: What the other roles share; they include it themselves
  license: Apache-2.0
  min_ansible_version: "2.19"
