---
# See Confine.java.j2. The agent is built on the node, with the JDK that is there anyway.
__hadoop_confine_jar: "{{ __hadoop_dir }}/tmp/confine.jar"
__hadoop_confine:
  options: " -javaagent:{{ __hadoop_confine_jar }}={{ provision_node.ip }}"
  setup:
    - command: [sh, "{{ __hadoop_dir }}/conf/build-confine.sh"]
      creates: "{{ __hadoop_confine_jar }}"
  templates: {conf/Confine.java: Confine.java.j2, conf/build-confine.sh: build-confine.sh.j2}
