---
- name: Wait for Spark
  ansible.builtin.import_role: {name: provision.cluster.common, tasks_from: wait}
  vars:
    __common_plan: "{{ __spark_plan }}"
  when: __spark_plan.present
  tags: [spark, run]
