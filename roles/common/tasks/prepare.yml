---
- name: Look at the node
  provision.cluster.survey:
    address: "{{ provision_address }}"
    memory_mb: "{{ provision_memory_mb }}"
    cores: "{{ provision_cores }}"
  register: provision_node

- name: Add the service user
  ansible.builtin.user:
    name: "{{ provision_user }}"
    system: true
    shell: /bin/bash
  when: provision_manage_system and provision_user != provision_node.login

- name: Create the node's folders
  provision.cluster.settings:
    product: java
    owner: "{{ provision_user }}"
    folders:
      - "{{ __common_tmp }}"
      - "{{ provision_base_dir }}/work"
    templates: >-
      {{ {__common_profiles ~ '/10-node.sh': 'node-profile.sh.j2', provision_base_dir ~ '/hosts': 'hosts.j2'} }}
