---
- name: Install everything
  hosts: all
  gather_facts: false
  roles:
    - provision.cluster.java
    - provision.cluster.cassandra
    - provision.cluster.hadoop
    - provision.cluster.spark
