---
__spark_member: >-
  {{ group_names | intersect([spark_master_group, spark_workers_group, spark_clients_group]) is truthy }}
__spark_dir: "{{ provision_base_dir }}/spark"
__spark_master: "{{ hostvars[groups[spark_master_group] | first].provision_node.address }}"
__spark_master_offset: "{{ hostvars[groups[spark_master_group] | first].provision_port_offset | default(0) }}"
__spark_master_port: "{{ spark_config['spark-env'].SPARK_MASTER_PORT | default(7077) }}"
__spark_worker_count: "{{ groups[spark_workers_group] | length }}"
__spark_has_hdfs: "{{ hadoop_cluster is defined }}"

# Standalone, an executor takes all that the smallest worker offers.
__spark_offers: "{{ groups[spark_workers_group] | map('extract', hostvars, ['__spark_plan', 'daemons', 'worker']) }}"
__spark_chosen_cores: "{{ spark_config['spark-env'].SPARK_WORKER_CORES | default(0) | int }}"
__spark_total_cores: "{{ __spark_chosen_cores * __spark_worker_count or __spark_offers | sum(attribute='cores') }}"
__spark_worker_memory: >-
  {{ spark_config['spark-env'].SPARK_WORKER_MEMORY | default(__spark_offers | map(attribute='memory_mb') | min ~ 'm', true) }}

# On YARN it takes all but the room for a driver. That is over half, so no worker gets two.
__spark_driver_mb: "{{ [[provision_node.memory_mb // 8, 512] | max, 8192] | min }}"
__spark_yarn_driver_mb: "{{ [[hadoop_cluster.worker_mb // 1024 * 128, 512] | max, 8192] | min }}"
__spark_container_mb: >-
  {{ hadoop_cluster.worker_mb - __spark_yarn_driver_mb - [384, __spark_yarn_driver_mb // 1280 * 128 + 128] | max }}
__spark_overhead_mb: "{{ [384, __spark_container_mb // 8] | max }}"
