---
# A worker says goodbye to its master, and waits long for one that is gone.
- name: Stop the workers
  provision.cluster.daemons:
    product: "{{ __common_plan.product }}"
    base_dir: "{{ provision_node.base_dir }}"
    state: stopped
    spare: "{{ __common_plan.masters }}"

- name: Stop the masters
  provision.cluster.daemons:
    product: "{{ __common_plan.product }}"
    base_dir: "{{ provision_node.base_dir }}"
    state: stopped
  when: __common_plan.masters is truthy
