---
galaxy_info:
  author: The provision maintainers
  description: Run Spark, standalone or on YARN, with its history server
  license: Apache-2.0
  min_ansible_version: "2.19"
