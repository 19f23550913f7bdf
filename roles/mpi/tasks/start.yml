---
- name: Keep strangers from the ranks' ports
  provision.cluster.daemons:
    product: mpi
    base_dir: "{{ provision_node.base_dir }}"
    deployment: "{{ provision_node.deployments.mpi | default(none) }}"

- name: Let the master in
  when: __mpi_has_key and not ansible_check_mode
  block:
    - name: Read the master's public key
      ansible.builtin.slurp:
        src: "{{ hostvars[__mpi_master].provision_node.base_dir }}/mpi/ssh/key.pub"
      delegate_to: "{{ __mpi_master }}"
      when: inventory_hostname == __mpi_plan.leader
      register: __mpi_public_key

    - name: Accept that key, from the master alone
      ansible.builtin.lineinfile:
        path: ~{{ provision_node.user }}/.ssh/authorized_keys
        search_string: "{{ __mpi_key_name }}"
        line: restrict,from="{{ __mpi_addresses | unique | join(',') }}" {{ __mpi_key }} {{ __mpi_key_name }}
        create: true
        owner: "{{ provision_node.user }}"
        mode: "600"
      vars:
        __mpi_addresses: "{{ [hostvars[__mpi_master].provision_node.ip] + hostvars[__mpi_master].provision_node.ips }}"
        __mpi_key: "{{ (hostvars[__mpi_plan.leader].__mpi_public_key.content | b64decode).split()[:2] | join(' ') }}"
      when: inventory_hostname in groups[mpi_workers_group]
