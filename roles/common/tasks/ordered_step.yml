---
- name: "{{ __common_titles[__common_step] | default('Stop the daemons that come after others') }}"
  provision.cluster.run:
    step: "{{ __common_step }}"
  vars:
    __common_titles:
      stop_workers: Stop the workers
      stop_masters: Stop the masters
      begin_rollback: Keep the daemons from starting
      restore: Restore the data from before the upgrade
      end_rollback: Let the daemons start again
      reload: Tell the running masters of new hosts
