---
galaxy_info:
  author: The provision maintainers
  description: Run HDFS, YARN and the MapReduce job history
  license: Apache-2.0
  min_ansible_version: "2.19"
