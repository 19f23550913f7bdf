---
__hadoop_dir: "{{ __hadoop_plan.dir }}"
__hadoop_home: "{{ __hadoop_plan.homes.hadoop }}"
__hadoop_java_home: "{{ __hadoop_plan.jdk.home or __common_jdk.home | default('') }}"
__hadoop_master: "{{ __hadoop_plan.cluster.first.hadoop_master[0].address }}"
__hadoop_worker_count: "{{ __hadoop_plan.cluster.counts.hadoop_workers }}"

# Jobs are sized for the smallest worker, or for what the user has made all of them offer.
__hadoop_chosen_mb: "{{ __hadoop_plan.config['yarn-site']['yarn.nodemanager.resource.memory-mb'] | default(0) | int }}"
__hadoop_chosen_cores: "{{ __hadoop_plan.config['yarn-site']['yarn.nodemanager.resource.cpu-vcores'] | default(0) | int }}"
__hadoop_worker_mb: "{{ [__hadoop_chosen_mb, 0] | max or __hadoop_plan.cluster.offer.least_mb }}"
__hadoop_worker_cores: "{{ [__hadoop_chosen_cores, 0] | max or __hadoop_plan.cluster.offer.least_cores }}"

__hadoop_manager_mb: "{{ [[__hadoop_worker_mb // 512 * 128, 512] | max, 2048] | min }}"
__hadoop_task_mb: >-
  {{ [[(__hadoop_worker_mb - __hadoop_manager_mb) // ([__hadoop_worker_cores, 2] | max) // 128 * 128, 512] | max,
      4096] | min }}
