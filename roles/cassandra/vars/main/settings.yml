---
__cassandra_chosen: "{{ __cassandra_plan.config.cassandra | default({}, true) }}"
__cassandra_num_tokens: "{{ __cassandra_chosen.num_tokens | default(16, true) | int }}"
__cassandra_partitioner: "{{ __cassandra_chosen.partitioner | default('org.apache.cassandra.dht.Murmur3Partitioner') }}"
__cassandra_heap_mb: "{{ __cassandra_plan.daemons.cassandra.heap_mb | default(512) }}"
# The token allocator takes one rack, or at least as many as there are replicas.
__cassandra_replicas: "{{ 2 if __cassandra_plan.ring.local_racks == 2 else 3 }}"

# Cassandra refuses to start on its data once one of these has changed.
__cassandra_identity:
  cluster_name: "{{ __cassandra_chosen.cluster_name | default(cassandra_cluster_name) | string }}"
  dc: "{{ __cassandra_plan.config['cassandra-rackdc'].dc | default(cassandra_datacenter) | string }}"
  rack: "{{ __cassandra_plan.config['cassandra-rackdc'].rack | default(cassandra_rack) | string }}"
  num_tokens: "{{ __cassandra_num_tokens }}"
  partitioner: "{{ __cassandra_partitioner | split('.') | last }}"

__cassandra_defaults:
  cassandra:
    cluster_name: "{{ cassandra_cluster_name }}"
    listen_address: "{{ provision_node.address }}"
    rpc_address: "{{ provision_node.address }}"
    native_transport_port: 9042
    seed_provider:
      - class_name: org.apache.cassandra.locator.SimpleSeedProvider
        parameters:
          - seeds: "{{ __cassandra_plan.ring.seeds | join(',') }}"
    endpoint_snitch: GossipingPropertyFileSnitch
    partitioner: "{{ __cassandra_partitioner }}"
    num_tokens: "{{ __cassandra_num_tokens }}"
    initial_token: >-
      {{ inventory_hostname
         | provision.cluster.ring_tokens(__cassandra_founders, __cassandra_num_tokens, __cassandra_partitioner, __cassandra_plan.ring.places) }}
    auto_bootstrap: "{{ __cassandra_is_latecomer }}"
    allocate_tokens_for_local_replication_factor: "{{ __cassandra_replicas if __cassandra_is_latecomer else none }}"
    # The official settings file has these, and the defaults in Cassandra's code differ from them.
    disk_failure_policy: stop
    internode_compression: dc
    inter_dc_tcp_nodelay: false
    cas_contention_timeout: 1000ms
    commitlog_sync: periodic
    commitlog_sync_period: "{{ '10000ms' if __cassandra_chosen.commitlog_sync | default('periodic') == 'periodic' else none }}"
    data_file_directories: "{{ __cassandra_plan.data_dirs or [__cassandra_dir ~ '/data/data'] }}"
    commitlog_directory: "{{ __cassandra_dir }}/data/commitlog"
    hints_directory: "{{ __cassandra_dir }}/data/hints"
    saved_caches_directory: "{{ __cassandra_dir }}/data/saved_caches"
    cdc_raw_directory: "{{ __cassandra_dir }}/data/cdc_raw"

  cassandra-rackdc:
    dc: "{{ cassandra_datacenter }}"
    rack: "{{ cassandra_rack }}"

  cassandra-env:
    JAVA_HOME: "{{ __cassandra_java_home }}"
    MAX_HEAP_SIZE: "{{ __cassandra_heap_mb }}M"
    # Cassandra's own script would allow a quarter of the machine, and needs `free` to work that out.
    MAX_DIRECT_MEMORY_SIZE: "{{ __cassandra_heap_mb }}M"
    # Cassandra's own scripts refuse the one size without the other. G1 ignores this one.
    HEAP_NEWSIZE: "{{ __cassandra_heap_mb // 4 }}M"
    JMX_PORT: "{{ 7199 + provision_node.port_offset }}"

__cassandra_security:
  cassandra:
    authenticator: PasswordAuthenticator
    # Any of the three replicas will do, so that logins outlast dead nodes.
    auth_read_consistency_level: ONE
    auth_write_consistency_level: ONE
