---
- name: Start Cassandra
  provision.cluster.daemons: &daemons
    product: cassandra
    base_dir: "{{ provision_base_dir }}"
    user: "{{ provision_user }}"
    env:
      CASSANDRA_INCLUDE: "{{ __cassandra_dir }}/conf/cassandra.in.sh"
    daemons: "{{ __cassandra_daemons | provision.cluster.only(__cassandra_plan.daemons) }}"
    fingerprints: "{{ __cassandra_written.fingerprints }}"
  when: __cassandra_is_founder

- name: Let later nodes join the ring, one at a time
  provision.cluster.daemons:
    <<: *daemons
    until:
      - port: "{{ __cassandra_cql }}"
    timeout: "{{ provision_timeout }}"
  throttle: 1
  when: inventory_hostname in __cassandra_nodes and not __cassandra_is_founder
