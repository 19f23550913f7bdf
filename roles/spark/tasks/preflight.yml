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
    - "'hadoop' not in provision_node.deployments"
    # The collection's playbook plans every role before it runs any.
    - not __hadoop_plan.present | default(false)
  any_errors_fatal: true
  tags: always
