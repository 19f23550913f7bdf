---
all:
  children:
    redis_master: {hosts: {alpha-1: null}}
    redis_replicas: {hosts: {alpha-2: null}}
  vars:
    lab_image: debian12-min
    lab_archives: []
    service_from: {redis: ../../examples/services/redis}
    redis_secrets_dir: "{{ lookup('env', 'MOLECULE_EPHEMERAL_DIRECTORY') }}/secrets"
