---
- name: Start a pool
  hosts: all
  gather_facts: false
  roles:
    - provision.cluster.htcondor
