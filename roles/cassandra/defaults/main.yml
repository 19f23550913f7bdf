---
cassandra_version: 5.0.9

# The release archive on the controller, and its digest as ALGORITHM:HEX (computed if null).
cassandra_archive: null
cassandra_checksum: null

# The major Java version. Null takes any that this Cassandra supports.
cassandra_java_version: "{{ java_version | default(none) }}"

# Cassandra refuses to start if one of these changes once it holds data.
cassandra_cluster_name: provision
cassandra_datacenter: datacenter1
cassandra_rack: rack1

# File, less its extension → property → value. Wins over the role's own; null removes one.
cassandra_config: {}

# Clients get the tools, pointed at the first node, but no daemon.
cassandra_nodes_group: cassandra_nodes
cassandra_clients_group: cassandra_clients
