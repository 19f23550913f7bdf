---
- name: Check the inputs and the nodes
  ansible.builtin.include_tasks: preflight.yml
  when: __common_site is undefined
  tags: always

- name: Bring HTCondor to its state
  vars:
    __common_plan: "{{ __htcondor_plan }}"
  tags: htcondor
  block:
    - name: Install
      ansible.builtin.import_tasks: install.yml
      when: __htcondor_plan.present
      tags: install

    - name: Configure
      ansible.builtin.import_tasks: configure.yml
      when: __htcondor_plan.present
      tags: configure

    - name: Start
      ansible.builtin.import_tasks: start.yml
      when: __htcondor_plan.state == 'started'
      tags: run

    - name: Stop
      ansible.builtin.import_role: {name: provision.cluster.common, tasks_from: stop}
      when: __htcondor_plan.state in ['stopped', 'absent']
      tags: run

    - name: Wait
      ansible.builtin.import_tasks: wait.yml
      when: __htcondor_plan.wait
      tags: run

    - name: Remove
      ansible.builtin.import_role: {name: provision.cluster.common, tasks_from: remove}
      when: __htcondor_plan.state == 'absent'
      tags: run
