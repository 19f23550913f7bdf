---
- name: Wait for Hadoop
  provision.cluster.ready:
    product: hadoop
    base_dir: "{{ provision_base_dir }}"
    timeout: "{{ provision_timeout }}"
  when: __hadoop_member and __hadoop_plan.daemons is truthy

- name: Create /tmp and the users' homes in HDFS
  provision.cluster.hdfs_folders:
    namenode: "{{ __hadoop_namenode_web }}"
    superuser: "{{ provision_user }}"
    folders:
      - {path: /tmp, mode: "1777"}
      - {path: "/user/{{ provision_user }}", mode: "755"}
      - {path: "/user/{{ provision_node.login }}", mode: "755", owner: "{{ provision_node.login }}"}
      # The history server creates these for itself alone, but every user's jobs report there.
      - {path: /history, mode: "755"}
      - {path: /history/mapreduce, mode: "755"}
  when: hadoop_master_group in group_names

- name: Tell Spark where the NameNode is
  ansible.builtin.set_fact:
    hadoop_namenode_web: "{{ __hadoop_namenode_web }}"
  when: __hadoop_member
