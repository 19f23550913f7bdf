---
__cassandra_member: "{{ group_names | intersect([cassandra_nodes_group, cassandra_clients_group]) is truthy }}"
__cassandra_dir: "{{ provision_base_dir }}/cassandra"
__cassandra_nodes: "{{ groups[cassandra_nodes_group] }}"

# The founders are the nodes that started the ring, together and empty. Each node keeps their
# list, since their tokens follow from it and later nodes must fetch their data as they join.
__cassandra_records: >-
  {{ __cassandra_nodes | map('extract', hostvars, '__cassandra_record') | selectattr('content', 'defined') }}
__cassandra_racks: >-
  {{ __cassandra_nodes | map('extract', hostvars) | map(attribute='cassandra_rack', default='') }}
__cassandra_is_founder: "{{ inventory_hostname in __cassandra_founders }}"
__cassandra_seeds: "{{ (__cassandra_founders | select('in', __cassandra_nodes) | list or __cassandra_nodes)[:3] }}"
__cassandra_contact: >-
  {{ (provision_node if inventory_hostname in __cassandra_nodes else hostvars[__cassandra_nodes[0]].provision_node).address }}
