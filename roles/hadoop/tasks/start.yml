---
- name: Start Hadoop
  provision.cluster.daemons:
    product: hadoop
    base_dir: "{{ provision_base_dir }}"
    user: "{{ provision_user }}"
    env:
      HADOOP_HOME: "{{ __hadoop_installed.home }}"
      HADOOP_CONF_DIR: "{{ hadoop_cluster.conf_dir }}"
    daemons: "{{ __hadoop_daemons | provision.cluster.only(__hadoop_plan.daemons) }}"
    fingerprints: "{{ __hadoop_written.fingerprints }}"
