---
- name: Size Hadoop for this node
  ansible.builtin.set_fact:
    __hadoop_plan: "{{ lookup('provision.cluster.plan', 'hadoop') }}"

- name: Provide Java for Hadoop
  ansible.builtin.include_role:
    name: provision.cluster.java
    tasks_from: provide
  vars:
    java_versions: "{{ __hadoop_plan.java }}"

- name: Install Hadoop
  provision.cluster.unpack:
    product: hadoop
    archive: "{{ hadoop_archive }}"
    checksum: "{{ hadoop_checksum }}"
    install_dir: "{{ provision_install_dir }}"
  register: __hadoop_installed
