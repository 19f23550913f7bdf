---
- name: Install Spark
  hosts: all
  gather_facts: false
  roles:
    - provision.cluster.spark
