---
spark_version: 4.3.0

# The release archive on the controller, and its digest as ALGORITHM:HEX (computed if null).
spark_archive: null
spark_checksum: null

# The major Java version. Null takes any that this Spark supports.
spark_java_version: "{{ java_version | default(none) }}"

# `standalone`, or `yarn`: then the hadoop role runs first, and the workers are Hadoop's.
spark_mode: standalone

# File, less its extension → property → value. Wins over the role's own; null removes one.
spark_config: {}

# The master is one host. Clients get the tools and settings, but no daemon.
spark_master_group: spark_master
spark_workers_group: spark_workers
spark_clients_group: spark_clients
