---
- name: Install the example's Redis
  hosts: all
  gather_facts: false
  roles:
    - provision.cluster.service
