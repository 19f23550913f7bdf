---
- name: Configure Open MPI
  provision.cluster.settings:
    plan: "{{ __mpi_plan }}"
    templates: "{{ {'conf/machinefile': 'machinefile.j2'} if __mpi_is_master else {} }}"
    folders: [ssh]
  register: __mpi_written

- name: Remember Open MPI's deployment  # noqa: var-naming[no-role-prefix]
  ansible.builtin.set_fact:
    provision_node: "{{ __mpi_written.node }}"

- name: Give the master a key, which never leaves it
  ansible.builtin.user:
    name: "{{ provision_node.user }}"
    generate_ssh_key: true
    ssh_key_type: ed25519
    ssh_key_file: "{{ __mpi_dir }}/ssh/key"
  when: __mpi_is_master and __mpi_has_key and not ansible_check_mode
