---
galaxy_info:
  author: The provision maintainers
  description: Run an HTCondor pool that is tuned for short jobs
  license: Apache-2.0
  min_ansible_version: "2.19"
