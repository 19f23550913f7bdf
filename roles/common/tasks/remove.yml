---
- name: Remove the product with its data
  provision.cluster.remove:
    product: "{{ __common_plan.product }}"
    base_dir: "{{ provision_node.base_dir }}"
    installs: "{{ provision_node.claims[__common_plan.product] | default([]) }}"
    data: true

- name: Tell the later roles
  ansible.builtin.set_fact:
    provision_node: "{{ provision_node | combine({'deployments': dict(__common_others)}) }}"
  vars:
    __common_others: "{{ provision_node.deployments.items() | rejectattr('0', 'eq', __common_plan.product) }}"
