---
- name: Start Spark
  provision.cluster.daemons:
    product: spark
    base_dir: "{{ provision_base_dir }}"
    user: "{{ provision_user }}"
    env: "{{ __spark_daemon_env }}"
    daemons: "{{ __spark_daemons | provision.cluster.only(__spark_plan.daemons) }}"
    later: "{{ __spark_later }}"
    fingerprints: "{{ __spark_written.fingerprints }}"
