---
__hadoop_security:
  core-site:
    hadoop.security.authorization: true
  yarn-site:
    yarn.webapp.enable-rest-app-submissions: false
  hadoop-policy:
    security.service.authorization.default.hosts: "{{ __hadoop_plan.cluster.admitted | provision.cluster.machine_list }}"
    # Workers and jobs can't read the list again, and would turn away a node that joins later.
    security.client.datanode.protocol.hosts: "*"
    security.inter.datanode.protocol.hosts: "*"
    security.containermanagement.protocol.hosts: "*"
    security.job.task.protocol.hosts: "*"
    security.job.client.protocol.hosts: "*"

__hadoop_policy: "{{ __hadoop_settings['hadoop-policy'] | default({}) | to_json(sort_keys=true) | hash('sha256') }}"
__hadoop_checks_hosts: "{{ __hadoop_in_force['hadoop.security.authorization'] | default('') == 'true' }}"
