---
__hadoop_has_racks: "{{ __hadoop_plan.cluster.racks is truthy }}"
# A job takes its submitter's settings to other nodes, where the folder may differ.
__hadoop_rack_script: ${env.HADOOP_CONF_DIR:-{{ __hadoop_dir }}/conf}/bin/rack-of
__hadoop_rack_templates: "{{ {'conf/bin/rack-of': 'rack-of.sh.j2'} if __hadoop_has_racks else {} }}"
__hadoop_known_racks: >-
  {{ __hadoop_plan.cluster.racks
     | provision.cluster.remembered_racks(provision_node.deployments.hadoop.exports.known_racks | default(none))
     if 'namenode' in __hadoop_plan.daemons else none }}
# A change of environment restarts a daemon.
__hadoop_master_env: >-
  {{ __hadoop_env | combine({'PROVISION_RACKS': __hadoop_known_racks.revision | string} if __hadoop_known_racks else {}) }}
