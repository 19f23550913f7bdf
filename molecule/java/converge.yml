---
- name: Install Java
  hosts: all
  gather_facts: false
  roles:
    - provision.cluster.java
