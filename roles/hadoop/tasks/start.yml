---
- name: Stop the earlier series everywhere, before HDFS changes its format
  ansible.builtin.include_role:
    name: provision.cluster.common
    tasks_from: stop
    apply: {tags: always}
  when: __hadoop_plan.upgrade

- name: Start Hadoop
  provision.cluster.daemons:
    product: hadoop
    base_dir: "{{ provision_node.base_dir }}"
    deployment: "{{ provision_node.deployments.hadoop | default(none) }}"
