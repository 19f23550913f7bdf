---
- name: Start a rank on every worker
  ansible.builtin.command:
    argv: >-
      {{ (['runuser', '-u', provision_node.user, '--'] if provision_node.user != provision_node.login else [])
         + ['sh', '-c', '. "$1" && exec timeout "$2" mpirun --map-by ppr:1:node true < /dev/null', 'sh',
            provision_node.base_dir ~ '/profile.d/50-mpi.sh', __mpi_plan.timeout | string] }}
    chdir: /
    expand_argument_vars: false
  changed_when: false
  when:
    - __mpi_plan.state == 'started' and __mpi_is_master
    - not __mpi_plan.cluster.missing.mpi_workers
  tags: [mpi, run]
