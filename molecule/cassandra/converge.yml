---
- name: Found both rings, then let a node join one
  hosts: alpha-1,alpha-3,alpha-2
  gather_facts: false
  become: true
  serial: 2
  roles:
    - provision.cluster.cassandra
