---
__cassandra_dir: "{{ __cassandra_plan.dir }}"
__cassandra_home: "{{ __cassandra_plan.homes.cassandra }}"
__cassandra_java_home: "{{ __cassandra_plan.jdk.home or __common_jdk.home | default('') }}"
__cassandra_nodes: "{{ groups[cassandra_nodes_group] }}"
__cassandra_surveys: "{{ __cassandra_nodes | map('extract', hostvars, 'provision_node') }}"
__cassandra_silent: "{{ __cassandra_surveys | selectattr('silent', 'defined') }}"

# The founders are the nodes that started the ring, together and empty. Each node keeps their
# list, since their tokens follow from it and later nodes must fetch their data as they join.
__cassandra_records: "{{ __cassandra_surveys | map(attribute='records.cassandra_ring') | select('defined') }}"
# An empty node joins a ring that has data as a latecomer, even if it once was a founder.
__cassandra_holders: >-
  {{ __cassandra_surveys | selectattr('data_versions.cassandra', 'defined') | map(attribute='host') }}
__cassandra_others_founders: >-
  {{ __cassandra_records[0].founders | default([]) | reject('eq', inventory_hostname) | list or __cassandra_holders }}
__cassandra_present: "{{ __cassandra_nodes | select('in', ansible_play_batch) }}"
__cassandra_starters: "{{ __cassandra_present | provision.cluster.ring_order(hostvars) }}"
__cassandra_is_latecomer: "{{ __cassandra_plan.daemons is truthy and inventory_hostname not in __cassandra_founders }}"
# A seed fetches no data as it joins, so a newcomer must never be one.
__cassandra_seeds: >-
  {{ (__cassandra_founders | select('in', __cassandra_nodes) | list or __cassandra_holders[:1] or __cassandra_nodes)[:3] }}
__cassandra_contact: >-
  {{ (provision_node if __cassandra_plan.daemons else __cassandra_plan.cluster.first.cassandra_nodes[0]).address }}
