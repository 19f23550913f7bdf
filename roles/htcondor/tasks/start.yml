---
- name: Start HTCondor
  provision.cluster.daemons:
    product: htcondor
    base_dir: "{{ provision_node.base_dir }}"
    deployment: "{{ provision_node.deployments.htcondor | default(none) }}"
