---
- name: Look at Java's inputs and nodes
  ansible.builtin.import_role: {name: provision.cluster.common, tasks_from: preflight}
  vars:
    __common_role: java

- name: Plan Java for this node
  provision.cluster.plan:
    role: java
    inputs: "{{ __common_inputs }}"
  register: __java_plan
  any_errors_fatal: true
  tags: always
