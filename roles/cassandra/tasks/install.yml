---
- name: Size Cassandra for this node
  ansible.builtin.set_fact:
    __cassandra_plan: "{{ lookup('provision.cluster.plan', 'cassandra') }}"

- name: Provide Java for Cassandra
  ansible.builtin.include_role:
    name: provision.cluster.java
    tasks_from: provide
  vars:
    java_versions: "{{ __cassandra_plan.java }}"

- name: Install Cassandra
  provision.cluster.unpack:
    product: cassandra
    archive: "{{ cassandra_archive }}"
    checksum: "{{ cassandra_checksum }}"
    install_dir: "{{ provision_install_dir }}"
  register: __cassandra_installed
