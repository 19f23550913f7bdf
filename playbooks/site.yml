---
- name: Install and start the cluster's services
  hosts: all
  gather_facts: false
  any_errors_fatal: true
  vars:
    # A role leaves alone the hosts that are in none of its groups. Spark comes after Hadoop.
    __roles: "{{ provision_services | default(['cassandra', 'hadoop', 'spark']) }}"
  tasks:
    - name: Start every service, without waiting for any
      ansible.builtin.include_role:
        name: provision.cluster.{{ __role }}
      vars:
        provision_wait: false
      loop: "{{ __roles }}"
      loop_control:
        loop_var: __role

    - name: Wait for them all
      ansible.builtin.include_role:
        name: provision.cluster.{{ __role }}
        tasks_from: wait
      loop: "{{ __roles | reject('eq', 'java') }}"
      loop_control:
        loop_var: __role
