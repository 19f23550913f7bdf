---
- name: Run CQL in a login shell
  ansible.builtin.command:
    argv: [bash, -lc, 'exec cqlsh --connect-timeout=60 --request-timeout=60 -e "$0"', "{{ statements }}"]
    expand_argument_vars: false
  changed_when: false
  register: cql
