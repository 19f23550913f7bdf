---
- name: Check the inputs and the nodes
  ansible.builtin.include_tasks: preflight.yml
  when: __common_site is undefined
  tags: always

- name: Bring Open MPI to its state
  vars:
    __common_plan: "{{ __mpi_plan }}"
  tags: mpi
  block:
    - name: Install
      ansible.builtin.import_role: {name: provision.cluster.common, tasks_from: install}
      when: __mpi_plan.present
      tags: install

    - name: Configure
      ansible.builtin.import_tasks: configure.yml
      when: __mpi_plan.present
      tags: configure

    - name: Start
      ansible.builtin.import_tasks: start.yml
      when: __mpi_plan.state == 'started'
      tags: run

    - name: Stop
      ansible.builtin.import_tasks: stop.yml
      when: __mpi_plan.state in ['stopped', 'absent']
      tags: run

    - name: Wait
      ansible.builtin.import_tasks: wait.yml
      when: __mpi_plan.wait
      tags: run

    - name: Remove
      ansible.builtin.import_role: {name: provision.cluster.common, tasks_from: remove}
      when: __mpi_plan.state == 'absent'
      tags: run
