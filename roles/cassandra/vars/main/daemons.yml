---
__cassandra_cql: "{{ provision_node.address }}:{{ __cassandra_written.settings.cassandra.native_transport_port }}"

__cassandra_daemons:
  cassandra:
    # -R only permits root, which is the account of a `local` cluster that root started.
    command: ["{{ __cassandra_installed.home }}/bin/cassandra", -f, -R]
    # A ring that is being founded has no gossip to catch up with.
    this_start: "{{ [] if __cassandra_records else ['-Dcassandra.skip_wait_for_gossip_to_settle=0'] }}"
    endpoints:
      cql: cql://{{ __cassandra_cql }}
    probes:
      - port: "{{ __cassandra_cql }}"
      # nodetool keeps a history in the home folder.
      - command: ["{{ __cassandra_installed.home }}/bin/nodetool", "-Duser.home={{ __common_tmp }}", status]
        match: '^UN '
        at_least: "{{ __cassandra_nodes | length }}"
        unmet: it does not see every node up
