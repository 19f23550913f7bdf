---
- name: Wait for HTCondor
  ansible.builtin.import_role: {name: provision.cluster.common, tasks_from: wait}
  vars:
    __common_plan: "{{ __htcondor_plan }}"
  when: __htcondor_plan.present
  tags: [htcondor, run]
