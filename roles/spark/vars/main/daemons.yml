---
__spark_env: "{{ __spark_written.settings['spark-env'] }}"
__spark_conf: "{{ __spark_written.settings['spark-defaults'] }}"
__spark_class: "{{ __spark_installed.home }}/bin/spark-class"
__spark_master_web: http://{{ __spark_master }}:{{ __spark_env.SPARK_MASTER_WEBUI_PORT }}
__spark_history_web: http://{{ __spark_master }}:{{ __spark_conf['spark.history.ui.port'] }}
__spark_daemon_env:
  SPARK_HOME: "{{ __spark_installed.home }}"
  SPARK_CONF_DIR: "{{ __spark_dir }}/conf"

# The history server exits if its folder is missing, so it starts after HDFS.
__spark_later: "{{ ['history'] if __spark_has_hdfs else [] }}"

__spark_daemons:
  master:
    command: ["{{ __spark_class }}", org.apache.spark.deploy.master.Master]
    env:
      SPARK_DAEMON_MEMORY: "{{ __spark_plan.daemons.master.heap_mb }}m"
    endpoints:
      master: spark://{{ __spark_master }}:{{ __spark_master_port }}
      master_web: "{{ __spark_master_web }}"
    probes:
      - url: "{{ __spark_master_web }}/json/"
        match: '"aliveworkers" *: *(\d+)'
        at_least: "{{ __spark_worker_count }}"
        unmet: not every worker has registered
  worker:
    command:
      - "{{ __spark_class }}"
      - org.apache.spark.deploy.worker.Worker
      - spark://{{ __spark_master }}:{{ __spark_master_port }}
    env:
      SPARK_DAEMON_MEMORY: "{{ __spark_plan.daemons.worker.heap_mb }}m"
    probes:
      - url: http://{{ provision_node.address }}:{{ __spark_env.SPARK_WORKER_WEBUI_PORT }}/json/
        match: '"masterwebuiurl" *: *"http'
        unmet: not registered with the master
  history:
    command: ["{{ __spark_class }}", org.apache.spark.deploy.history.HistoryServer]
    env:
      SPARK_DAEMON_MEMORY: "{{ __spark_plan.daemons.history.heap_mb }}m"
    # On YARN there is no master of Spark's own, and this is the page that Spark has.
    endpoints: >-
      {{ {'history_web': __spark_history_web} | combine({'master_web': __spark_history_web} if spark_mode == 'yarn' else {}) }}
    probes:
      - url: "{{ __spark_history_web }}/api/v1/version"
