---
galaxy_info:
  author: The provision maintainers
  description: Install Open MPI, and let its master start ranks on the workers
  license: Apache-2.0
  min_ansible_version: "2.19"
