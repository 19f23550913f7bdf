---
- name: Prepare the node, once for all roles
  ansible.builtin.include_tasks: prepare.yml
  when: provision_node is undefined
