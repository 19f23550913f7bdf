---
__cassandra_dir: "{{ __cassandra_plan.dir }}"
__cassandra_home: "{{ __cassandra_plan.homes.cassandra }}"
__cassandra_java_home: "{{ __cassandra_plan.jdk.home or __common_jdk.home | default('') }}"
__cassandra_nodes: "{{ groups[cassandra_nodes_group] }}"
__cassandra_founders: "{{ __cassandra_plan.ring.founders }}"
__cassandra_is_latecomer: "{{ __cassandra_plan.daemons is truthy and inventory_hostname not in __cassandra_founders }}"
__cassandra_contact: >-
  {{ (provision_node if __cassandra_plan.daemons else __cassandra_plan.cluster.first.cassandra_nodes[0]).address }}
