---
- name: Install Open MPI
  hosts: all
  gather_facts: false
  roles:
    - provision.cluster.mpi
