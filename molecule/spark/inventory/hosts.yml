---
# No imaging, and so no root.
all:
  children:
    spark_master: {hosts: {alpha-1: null}}
    spark_workers: {hosts: {alpha-2: null}}
  vars:
    ansible_user: alice
    lab_archives: [spark-4.0.5]
    spark_archive: "{{ archives }}/spark-4.0.5"
