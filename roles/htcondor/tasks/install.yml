---
# As it is installed, the package would start a daemon of its own on every interface.
- name: Mask the package's service
  ansible.builtin.file:
    src: /dev/null
    dest: /etc/systemd/system/condor.service
    state: link
  when: __htcondor_plan.packages is truthy and provision_node.systemd

- name: Install HTCondor
  ansible.builtin.import_role: {name: provision.cluster.common, tasks_from: install}
