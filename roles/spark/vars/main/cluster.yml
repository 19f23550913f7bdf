---
__spark_dir: "{{ __spark_plan.dir }}"
__spark_home: "{{ __spark_plan.homes.spark }}"
__spark_java_home: "{{ __spark_plan.jdk.home or __common_jdk.home | default('') }}"
__spark_master: "{{ __spark_plan.cluster.first.spark_master[0].address }}"
__spark_master_offset: "{{ __spark_plan.cluster.first.spark_master[0].port_offset }}"
__spark_master_port: "{{ __spark_plan.config['spark-env'].SPARK_MASTER_PORT | default(7077) }}"
__spark_worker_count: "{{ __spark_plan.cluster.counts.spark_workers }}"
__spark_hadoop: "{{ provision_node.deployments.hadoop.exports | default(none) }}"
__spark_ring: "{{ __spark_plan.cluster.first.cassandra_nodes }}"
__spark_ring_password: >-
  {{ hostvars[__spark_ring[0].host].cassandra_password_file | default(cassandra_password_file) | default(none) }}
# The connector refuses contact points in several data centres.
__spark_contacts: "{{ __spark_ring | map(attribute='host') | provision.cluster.same_datacenter(__spark_ring[0].host, hostvars) }}"

# Standalone, an executor takes all that the smallest worker offers.
__spark_chosen_cores: "{{ __spark_plan.config['spark-env'].SPARK_WORKER_CORES | default(0) | int }}"
__spark_total_cores: "{{ __spark_chosen_cores * __spark_worker_count or __spark_plan.cluster.offer.all_cores }}"
__spark_worker_memory: >-
  {{ __spark_plan.config['spark-env'].SPARK_WORKER_MEMORY | default(__spark_plan.cluster.offer.least_mb ~ 'm', true) }}

# On YARN it takes all but the room for a driver. That is over half, so no worker gets two.
__spark_driver_mb: "{{ [[provision_node.memory_mb // 8, 512] | max, 8192] | min }}"
__spark_yarn_driver_mb: "{{ [[__spark_hadoop.worker_mb // 1024 * 128, 512] | max, 8192] | min }}"
__spark_container_mb: >-
  {{ __spark_hadoop.worker_mb - __spark_yarn_driver_mb - [384, __spark_yarn_driver_mb // 1280 * 128 + 128] | max }}
__spark_overhead_mb: "{{ [384, __spark_container_mb // 8] | max }}"
