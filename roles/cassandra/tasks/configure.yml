---
- name: Lay the user's settings over ours
  ansible.builtin.set_fact:
    __cassandra_settings: "{{ __cassandra_defaults | provision.cluster.overlay(__cassandra_plan.config) }}"

- name: Configure Cassandra
  provision.cluster.settings:
    plan: "{{ __cassandra_plan }}"
    java_home: "{{ __cassandra_java_home }}"
    settings: "{{ __cassandra_settings }}"
    stock: conf
    templates: >-
      {{ {'conf/cassandra.in.sh': 'cassandra.in.sh.j2'}
         | combine({'ring.json': 'ring.json.j2'} if __cassandra_plan.daemons else {})
         | combine({'conf/bin/cqlsh': 'cqlsh.j2'} if 'six' in __cassandra_plan.homes else {}) }}
    folders: [data, logs, tmp]
    daemons: "{{ __cassandra_daemons | provision.cluster.only(__cassandra_plan.daemons) }}"
    exports:
      data_patterns: "{{ __cassandra_settings.cassandra | provision.cluster.ring_data if __cassandra_plan.daemons else [] }}"
      cql_port: "{{ __cassandra_settings.cassandra.native_transport_port }}"
  register: __cassandra_written

- name: Remember Cassandra's deployment
  ansible.builtin.set_fact:
    provision_node: "{{ __cassandra_written.node }}"
