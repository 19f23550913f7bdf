---
- name: Describe the cluster, for Spark too
  ansible.builtin.set_fact:
    hadoop_cluster:
      conf_dir: "{{ __hadoop_dir }}/conf"
      workers: "{{ __hadoop_worker_count }}"
      worker_mb: "{{ __hadoop_worker_mb }}"
      worker_cores: "{{ __hadoop_worker_cores }}"

- name: Configure Hadoop
  provision.cluster.settings:
    product: hadoop
    defaults: "{{ __hadoop_defaults }}"
    config: "{{ hadoop_config }}"
    conf_dir: "{{ hadoop_cluster.conf_dir }}"
    stock_dir: "{{ __hadoop_installed.home }}/etc/hadoop"
    templates: "{{ {__common_profiles ~ '/50-hadoop.sh': 'profile.sh.j2'} | combine(__hadoop_confine.templates) }}"
    owner: "{{ provision_user }}"
    folders:
      - "{{ __hadoop_dir }}/data"
      - "{{ __hadoop_dir }}/logs"
  register: __hadoop_written
