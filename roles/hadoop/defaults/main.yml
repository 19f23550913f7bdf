---
hadoop_version: 3.5.0

# The release archive on the controller, and its digest as ALGORITHM:HEX (computed if null).
hadoop_archive: null
hadoop_checksum: null

# The major Java version. Null takes any that this Hadoop supports.
hadoop_java_version: "{{ java_version | default(none) }}"

# File, less its extension → property → value. Wins over the role's own; null removes one.
hadoop_config: {}

# The master is one host. Clients get the tools and settings, but no daemon.
hadoop_master_group: hadoop_master
hadoop_workers_group: hadoop_workers
hadoop_clients_group: hadoop_clients
