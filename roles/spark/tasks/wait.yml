---
- name: Start the history server, now that HDFS is up
  when: spark_master_group in group_names and __spark_has_hdfs
  block:
    - name: Create the folder of Spark's event logs
      provision.cluster.hdfs_folders:
        namenode: "{{ hadoop_namenode_web }}"
        superuser: "{{ provision_user }}"
        folders:
          - {path: "{{ __spark_conf['spark.history.fs.logDirectory'] | urlsplit('path') }}", mode: "1777"}
      when: __spark_conf['spark.history.fs.logDirectory'] is match('hdfs:')

    - name: Start Spark's history server
      ansible.builtin.import_tasks: start.yml
      vars:
        __spark_later: []

- name: Wait for Spark
  provision.cluster.ready:
    product: spark
    base_dir: "{{ provision_base_dir }}"
    timeout: "{{ provision_timeout }}"
  when: __spark_member and __spark_plan.daemons is truthy
