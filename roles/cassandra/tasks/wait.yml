---
- name: Wait for Cassandra
  ansible.builtin.import_role: {name: provision.cluster.common, tasks_from: wait}
  vars:
    __common_plan: "{{ __cassandra_plan }}"
  when: __cassandra_plan.present
  tags: [cassandra, run]

- name: Replace the stock superuser
  provision.cluster.ring_login:
    base_dir: "{{ provision_node.base_dir }}"
  when:
    - __cassandra_plan.state == 'started' and cassandra_password_file is truthy
    - __cassandra_plan.ring.is_first
  tags: [cassandra, run]
