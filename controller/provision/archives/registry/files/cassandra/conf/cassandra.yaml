# One node on loopback. Every other setting has Cassandra's built-in default.
cluster_name: Test Cluster
num_tokens: 16
allocate_tokens_for_local_replication_factor: 3
partitioner: org.apache.cassandra.dht.Murmur3Partitioner
endpoint_snitch: SimpleSnitch
seed_provider:
  - class_name: org.apache.cassandra.locator.SimpleSeedProvider
    parameters:
      - seeds: 127.0.0.1:7000
listen_address: localhost
storage_port: 7000
rpc_address: localhost
start_native_transport: true
native_transport_port: 9042
commitlog_sync: periodic
commitlog_sync_period: 10000ms
commit_failure_policy: stop
disk_failure_policy: stop
