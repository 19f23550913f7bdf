---
__hadoop_member: >-
  {{ group_names | intersect([hadoop_master_group, hadoop_workers_group, hadoop_clients_group]) is truthy }}
__hadoop_dir: "{{ provision_base_dir }}/hadoop"
__hadoop_master: "{{ hostvars[groups[hadoop_master_group] | first].provision_node.address }}"
__hadoop_worker_count: "{{ groups[hadoop_workers_group] | length }}"

# Jobs are sized for the smallest worker, or for what the user has made all of them offer.
__hadoop_offers: >-
  {{ groups[hadoop_workers_group] | map('extract', hostvars, ['__hadoop_plan', 'daemons', 'nodemanager']) }}
__hadoop_chosen_mb: "{{ hadoop_config['yarn-site']['yarn.nodemanager.resource.memory-mb'] | default(0) | int }}"
__hadoop_chosen_cores: "{{ hadoop_config['yarn-site']['yarn.nodemanager.resource.cpu-vcores'] | default(0) | int }}"
__hadoop_worker_mb: >-
  {{ __hadoop_chosen_mb if __hadoop_chosen_mb > 0 else __hadoop_offers | map(attribute='memory_mb') | min }}
__hadoop_worker_cores: >-
  {{ __hadoop_chosen_cores if __hadoop_chosen_cores > 0 else __hadoop_offers | map(attribute='cores') | min }}

__hadoop_manager_mb: "{{ [[hadoop_cluster.worker_mb // 512 * 128, 512] | max, 2048] | min }}"
__hadoop_task_mb: >-
  {{ [[(hadoop_cluster.worker_mb - __hadoop_manager_mb) // ([hadoop_cluster.worker_cores, 2] | max) // 128 * 128,
       512] | max, 4096] | min }}
