---
- name: Wait for Java
  ansible.builtin.import_role: {name: provision.cluster.common, tasks_from: wait}
  vars:
    __common_plan: "{{ __java_plan }}"
  when: __java_plan.present
  tags: [java, run]
