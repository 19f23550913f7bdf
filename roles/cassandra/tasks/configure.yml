---
- name: Read this node's record of the ring
  ansible.builtin.slurp:
    src: "{{ __cassandra_dir }}/ring.json"
  register: __cassandra_record
  failed_when: __cassandra_record.content is undefined and 'not found' not in __cassandra_record.msg | lower

- name: Work out who founded the ring
  ansible.builtin.set_fact:
    __cassandra_founders: >-
      {{ (__cassandra_records[0].content | b64decode | from_json).founders if __cassandra_records
         else __cassandra_nodes | provision.cluster.ring_order(__cassandra_racks) }}

- name: Configure Cassandra
  provision.cluster.settings:
    product: cassandra
    defaults: "{{ __cassandra_defaults }}"
    config: "{{ cassandra_config }}"
    conf_dir: "{{ __cassandra_dir }}/conf"
    stock_dir: "{{ __cassandra_installed.home }}/conf"
    templates: >-
      {{ {__common_profiles ~ '/50-cassandra.sh': 'profile.sh.j2',
          __cassandra_dir ~ '/conf/cassandra.in.sh': 'cassandra.in.sh.j2',
          __cassandra_dir ~ '/ring.json': 'ring.json.j2'} }}
    owner: "{{ provision_user }}"
    folders:
      - "{{ __cassandra_dir }}/data"
      - "{{ __cassandra_dir }}/logs"
  register: __cassandra_written
