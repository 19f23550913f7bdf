---
- name: Use Redis, stop it and remove it
  hosts: all
  gather_facts: false
  vars:
    cli: redis-cli -h {{ inventory_hostname }}
    password: "{{ lookup('file', redis_secrets_dir ~ '/redis.password') }}"
  tasks:
    - name: Write a key on the primary
      ansible.builtin.command: "{{ cli }} -e set word survivor"
      environment: {REDISCLI_AUTH: "{{ password }}"}
      changed_when: true
      when: "'redis_master' in group_names"

    - name: Read the key on both nodes
      ansible.builtin.command: "{{ cli }} get word"
      environment: {REDISCLI_AUTH: "{{ password }}"}
      changed_when: false
      register: word
      until: word.stdout == 'survivor'
      retries: 30
      delay: 1

    - name: Be refused without the password
      ansible.builtin.command: "{{ cli }} get word"
      changed_when: false
      register: refused
      failed_when: "'NOAUTH' not in refused.stdout"

    - name: Stop Redis
      ansible.builtin.include_role:
        name: provision.cluster.service
      vars:
        redis_state: stopped

    - name: Find the key on the disk, and no server
      ansible.builtin.shell: grep -rq survivor /var/lib/provision/redis/data && ! grep -qsx redis-server /proc/[0-9]*/comm
      changed_when: false

    - name: Remove Redis
      ansible.builtin.include_role:
        name: provision.cluster.service
      vars:
        redis_state: absent

    - name: Find no file of Redis
      ansible.builtin.command: test ! -e /var/lib/provision/redis
      changed_when: false
