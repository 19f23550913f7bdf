---
- name: Shut the master out
  ansible.builtin.lineinfile:
    path: ~{{ provision_node.user }}/.ssh/authorized_keys
    search_string: "{{ __mpi_key_name }}"
    state: absent
  when: __mpi_has_key

- name: Take the firewall down
  ansible.builtin.import_role: {name: provision.cluster.common, tasks_from: stop}
