---
- name: Look at Spark's inputs and nodes
  ansible.builtin.import_role: {name: provision.cluster.common, tasks_from: preflight}
  vars:
    __common_role: spark

- name: Plan Spark for this node
  provision.cluster.plan:
    role: spark
    inputs: "{{ __common_inputs }}"
  register: __spark_plan
  any_errors_fatal: true
  tags: always

- name: Require Hadoop for Spark on YARN
  ansible.builtin.fail:
    msg: spark_mode is yarn, so this host needs the hadoop role first, if only as one of its clients
  when:
    - __spark_plan.present and spark_mode == 'yarn'
    # The collection's playbook plans every role before it runs any.
    - not (__hadoop_plan.present if __hadoop_plan.state | default(none) else 'hadoop' in provision_node.deployments)
  any_errors_fatal: true
  tags: always

- name: Require one path to Spark on YARN
  ansible.builtin.fail:
    msg: >-
      spark_mode is yarn, so jobs look for Spark at one path on every host, but provision_install_dir is
      {{ provision_node.install_dir }} here and {{ __spark_worker.install_dir }} on {{ __spark_worker.host }}
  vars:
    __spark_worker: "{{ __spark_plan.cluster.first.spark_workers[0] }}"
  when:
    - __spark_plan.present and spark_mode == 'yarn'
    - __spark_worker.install_dir not in [none, provision_node.install_dir]
  any_errors_fatal: true
  tags: always
