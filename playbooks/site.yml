---
- name: Install and start the cluster's services
  hosts: all
  gather_facts: false
  any_errors_fatal: true
  vars:
    # A role leaves alone the hosts that are in none of its groups.
    __roles: "{{ provision_services | default(none) | provision.cluster.or_every_service }}"
    # The roles then share one survey of each node, and leave their preflight to this playbook.
    __common_site: true
    provision_wait: false
  tasks:
    - name: Forget what earlier plays saw
      ansible.builtin.set_fact:
        provision_node: null
      tags: always

    - name: Check every service before changing any
      ansible.builtin.include_role:
        name: provision.cluster.{{ __role }}
        tasks_from: preflight
      loop: "{{ __roles }}"
      loop_control: &each_role
        loop_var: __role
      tags: always

    - name: Start every service, without waiting for any
      ansible.builtin.include_role:
        name: provision.cluster.{{ __role }}
      loop: "{{ __roles }}"
      loop_control: *each_role
      tags: always

    - name: Wait for them all
      ansible.builtin.include_role:
        name: provision.cluster.{{ __role }}
        tasks_from: wait
      loop: "{{ __roles }}"
      loop_control: *each_role
      tags: always
