---
- name: Look at Open MPI's inputs and nodes
  ansible.builtin.import_role: {name: provision.cluster.common, tasks_from: preflight}
  vars:
    __common_role: mpi

- name: Plan Open MPI for this node
  provision.cluster.plan:
    role: mpi
    inputs: "{{ __common_inputs }}"
    programs: "{{ __mpi_programs if __common_inputs.state else [] }}"
  register: __mpi_plan
  any_errors_fatal: true
  tags: always
