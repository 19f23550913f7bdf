---
__spark_env: "{{ __spark_settings['spark-env'] }}"
__spark_conf: "{{ __spark_settings['spark-defaults'] }}"
__spark_class: "{{ __spark_home }}/bin/spark-class"
__spark_master_web: http://{{ __spark_master }}:{{ __spark_env.SPARK_MASTER_WEBUI_PORT }}
__spark_history_web: http://{{ __spark_master }}:{{ __spark_conf['spark.history.ui.port'] }}
__spark_log_dir: "{{ __spark_conf['spark.history.fs.logDirectory'] }}"
__spark_logs_to_hdfs: "{{ __spark_hadoop is truthy and __spark_log_dir is match('hdfs:') }}"
__spark_after_hdfs: "{{ [provision_node.python, '-I', __spark_dir ~ '/conf/after-hdfs.py'] if __spark_logs_to_hdfs else [] }}"

__spark_daemons:
  master:
    command: ["{{ __spark_class }}", org.apache.spark.deploy.master.Master]
    env:
      <<: &folders
        SPARK_HOME: "{{ __spark_home }}"
        SPARK_CONF_DIR: "{{ __spark_dir }}/conf"
      SPARK_DAEMON_MEMORY: "{{ __spark_plan.daemons.master.heap_mb }}m"
    endpoints:
      master: spark://{{ __spark_master }}:{{ __spark_master_port }}
      master_web: "{{ __spark_master_web }}"
    probes:
      - url: "{{ __spark_master_web }}/json/"
        match: '"aliveworkers" *: *(\d+)'
        at_least: "{{ __spark_worker_count }}"
        unmet: not every worker has registered
        needs: spark_workers
  worker:
    command:
      - "{{ __spark_class }}"
      - org.apache.spark.deploy.worker.Worker
      - spark://{{ __spark_master }}:{{ __spark_master_port }}
    env:
      <<: *folders
      SPARK_DAEMON_MEMORY: "{{ __spark_plan.daemons.worker.heap_mb }}m"
    probes:
      - url: http://{{ provision_node.address }}:{{ __spark_env.SPARK_WORKER_WEBUI_PORT }}/json/
        match: '"masterwebuiurl" *: *"http'
        unmet: not registered with the master
        needs: spark_master
  history:
    command: "{{ __spark_after_hdfs + [__spark_class, 'org.apache.spark.deploy.history.HistoryServer'] }}"
    env:
      <<: *folders
      SPARK_DAEMON_MEMORY: "{{ __spark_plan.daemons.history.heap_mb }}m"
    # On YARN there is no master of Spark's own, and this is the page that Spark has.
    endpoints: >-
      {{ {'history_web': __spark_history_web} | combine({'master_web': __spark_history_web} if spark_mode == 'yarn' else {}) }}
    probes:
      - url: "{{ __spark_history_web }}/api/v1/version"
        needs: hadoop_master
