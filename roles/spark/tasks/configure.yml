---
- name: Configure Spark
  provision.cluster.settings:
    product: spark
    defaults: "{{ __spark_defaults | combine(__spark_mode_defaults[spark_mode], __spark_logging, recursive=true) }}"
    config: "{{ spark_config }}"
    conf_dir: "{{ __spark_dir }}/conf"
    stock_dir: "{{ __spark_installed.home }}/conf"
    templates: "{{ {__common_profiles ~ '/50-spark.sh': 'profile.sh.j2'} }}"
    owner: "{{ provision_user }}"
    folders:
      - "{{ __spark_dir }}/events"
      - "{{ __spark_dir }}/logs"
      - "{{ __spark_dir }}/work"
  register: __spark_written
