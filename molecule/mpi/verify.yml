---
- name: Use Open MPI and remove it
  hosts: all
  gather_facts: false
  tasks:
    - name: Start a rank on each host
      ansible.builtin.command: runuser -l provision -c 'mpirun --map-by ppr:1:node hostname -s'
      changed_when: false
      register: job
      failed_when: job.stdout_lines | sort != ['alpha-1', 'alpha-2']
      when: "'mpi_master' in group_names"

    - name: Remove Open MPI
      ansible.builtin.include_role:
        name: provision.cluster.mpi
      vars:
        mpi_state: absent

    - name: Find neither its folder nor its key
      ansible.builtin.shell: test ! -e /var/lib/provision/mpi && test ! -s ~provision/.ssh/authorized_keys
      changed_when: false
