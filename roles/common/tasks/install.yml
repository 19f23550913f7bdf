---
- name: Add the service user
  ansible.builtin.user:
    name: "{{ provision_node.user }}"
    system: true
    shell: /bin/bash
  when: not provision_node.has_user

# Tried once and allowed to fail: a node without a package mirror is no less useful.
- name: Install logrotate and nftables
  ansible.builtin.command:
    argv: "{{ ['sh', '-c', provision_node.distribution.install, 'sh'] + __common_packages }}"
    expand_argument_vars: false
    creates: /usr/sbin/{{ 'nft' if 'nftables' in __common_packages else 'logrotate' }}
  vars:
    __common_packages: >-
      {{ ([] if provision_node.has_logrotate else ['logrotate'])
         + ([] if provision_node.has_nft or not __common_plan.firewall else ['nftables']) }}
    __common_earlier: "{{ provision_node.deployments[__common_plan.product] | default({}) }}"
  failed_when: false
  when:
    - provision_node.manage_system and provision_node.distribution.install is truthy
    - __common_plan.product != 'java' and __common_packages is truthy
    - __common_earlier is falsy or (__common_plan.firewall is truthy and __common_earlier.firewall | default(none) is falsy)

- name: Install the archives that the node lacks
  provision.cluster.unpack:
    product: "{{ __common_source.product }}"
    checksum: "{{ __common_source.checksum }}"
    path: "{{ __common_source.path | default(omit) }}"
    urls: "{{ __common_source.urls | default(omit) }}"
    published: "{{ __common_source.published | default(omit) }}"
    file_name: "{{ __common_source.file_name | default(omit) }}"
    install_dir: "{{ provision_node.install_dir }}"
    base_dir: "{{ provision_node.base_dir }}"
    role: "{{ __common_plan.product }}"
  loop: "{{ __common_plan.lacking | default([]) }}"
  loop_control:
    loop_var: __common_source
    label: "{{ __common_source.product }}"

- name: Install a JDK
  provision.cluster.jdk:
    jdk: "{{ __common_plan.jdk }}"
    role: "{{ __common_plan.product }}"
  when: __common_plan.jdk.home is none
  register: __common_jdk
