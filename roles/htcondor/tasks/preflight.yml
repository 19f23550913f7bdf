---
- name: Look at HTCondor's inputs and nodes
  ansible.builtin.import_role: {name: provision.cluster.common, tasks_from: preflight}
  vars:
    __common_role: htcondor

- name: Plan HTCondor for this node
  provision.cluster.plan:
    role: htcondor
    inputs: "{{ __common_inputs }}"
    programs: [condor_master]
  register: __htcondor_plan
  any_errors_fatal: true
  tags: always

- name: Require an account that may run jobs
  ansible.builtin.fail:
    msg: HTCondor runs no job of root's, and the pool would be root's on this node; use another account
  when: __htcondor_plan.present and provision_node.user == 'root'
  any_errors_fatal: true
  tags: always
