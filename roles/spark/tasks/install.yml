---
- name: Size Spark for this node
  ansible.builtin.set_fact:
    __spark_plan: "{{ lookup('provision.cluster.plan', 'spark') }}"

- name: Require a Python that this Spark supports
  ansible.builtin.assert:
    that: provision_node.python_version is version(__spark_plan.python, '>=')
    fail_msg: >-
      Spark {{ spark_version }} needs Python {{ __spark_plan.python }},
      but the node has {{ provision_node.python_version }}. Take an older Spark or a newer image.
    quiet: true

- name: Provide Java for Spark
  ansible.builtin.include_role:
    name: provision.cluster.java
    tasks_from: provide
  vars:
    java_versions: "{{ __spark_plan.java }}"

- name: Install Spark
  provision.cluster.unpack:
    product: spark
    archive: "{{ spark_archive }}"
    checksum: "{{ spark_checksum }}"
    install_dir: "{{ provision_install_dir }}"
  register: __spark_installed
