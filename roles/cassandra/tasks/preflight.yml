---
- name: Look at Cassandra's inputs and nodes
  ansible.builtin.import_role: {name: provision.cluster.common, tasks_from: preflight}
  vars:
    __common_role: cassandra

- name: Plan Cassandra for this node
  provision.cluster.plan:
    role: cassandra
    inputs: "{{ __common_inputs }}"
    extras: "{{ __cassandra_wheels if __cassandra_cqlsh_is_too_old else [] }}"
  register: __cassandra_plan
  any_errors_fatal: true
  tags: always

- name: Refuse to found a second ring beside one that may exist
  ansible.builtin.fail:
    msg: >-
      No host that answers belongs to a ring, but {{ __cassandra_silent[0].host }} may, and it does not answer:
      {{ __cassandra_silent[0].silent }}
  when:
    - __cassandra_plan.present and 'cassandra_ring' not in provision_node.records
    - __cassandra_records is falsy and __cassandra_silent is truthy
  any_errors_fatal: true
  tags: always

- name: Work out who founded the ring
  ansible.builtin.set_fact:
    __cassandra_founders: >-
      {{ (provision_node.records.cassandra_ring if 'cassandra_ring' in provision_node.records
          else __cassandra_records[0] | default({'founders': __cassandra_starters})).founders }}
  when: __cassandra_plan.present
  tags: always
