---
- name: Put Java on the PATH
  provision.cluster.settings:
    plan: "{{ __java_plan }}"
    java_home: "{{ __java_plan.jdk.home or __common_jdk.home | default('') }}"
  register: __java_written

- name: Remember where Java is  # noqa: var-naming[no-role-prefix]
  ansible.builtin.set_fact:
    java_home: "{{ __java_written.node.deployments.java.uses | last }}"
    provision_node: "{{ __java_written.node }}"
