---
galaxy_info:
  author: The provision maintainers
  description: Find or install a JDK
  license: Apache-2.0
  min_ansible_version: "2.19"
