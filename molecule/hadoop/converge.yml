---
- name: Install Hadoop, one host at a time
  hosts: all
  gather_facts: false
  serial: 1
  roles:
    - provision.cluster.hadoop
