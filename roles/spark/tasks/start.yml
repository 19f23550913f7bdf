---
- name: Start Spark
  provision.cluster.daemons:
    product: spark
    base_dir: "{{ provision_node.base_dir }}"
    deployment: "{{ provision_node.deployments.spark | default(none) }}"
