---
- name: Check the inputs and the nodes
  ansible.builtin.include_tasks: preflight.yml
  when: __common_site is undefined
  tags: always

- name: Bring Java to its state
  vars:
    __common_plan: "{{ __java_plan }}"
  tags: java
  block:
    - name: Install
      ansible.builtin.import_role: {name: provision.cluster.common, tasks_from: install}
      when: __java_plan.present
      tags: install

    - name: Configure
      ansible.builtin.import_tasks: configure.yml
      when: __java_plan.present
      tags: configure

    - name: Tidy up
      ansible.builtin.import_tasks: wait.yml
      when: __java_plan.wait
      tags: run

    - name: Remove
      ansible.builtin.import_role: {name: provision.cluster.common, tasks_from: remove}
      when: __java_plan.state == 'absent'
      tags: run
