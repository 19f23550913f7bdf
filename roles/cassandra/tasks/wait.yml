---
- name: Wait for Cassandra
  provision.cluster.ready:
    product: cassandra
    base_dir: "{{ provision_base_dir }}"
    timeout: "{{ provision_timeout }}"
  when: cassandra_nodes_group in group_names
