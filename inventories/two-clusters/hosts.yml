---
# Two rings of different versions, side by side:
#   ansible-playbook -i inventories/two-clusters --become provision.cluster.site
all:
  children:
    old_ring:
      hosts:
        node-[1:3].example.org:
      vars:
        cassandra_nodes_group: old_ring
        cassandra_cluster_name: old
        cassandra_version: "4.1"
    new_ring:
      hosts:
        node-[4:6].example.org:
      vars:
        cassandra_nodes_group: new_ring
        cassandra_cluster_name: new
        cassandra_version: "5.0"
