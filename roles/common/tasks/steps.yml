---
# Brings the services in `__common_services` to their states. Each host costs five forks, or six with a JDK's package.
- name: Look before changing anything
  any_errors_fatal: true
  tags: always
  block:
    - name: Gather the variables and the facts
      provision.cluster.gather:
        services: "{{ __common_services }}"

    - name: Find the hosts that this batch leaves out
      provision.cluster.peers:
        services: "{{ __common_services }}"
      run_once: true  # noqa: run-once[task]
      register: __common_peers

    - name: Gather from those hosts too
      provision.cluster.gather:
        services: "{{ __common_services }}"
        peer: "{{ __common_peer }}"
      delegate_to: "{{ __common_peer }}"
      loop: "{{ __common_peers.hosts }}"
      loop_control:
        loop_var: __common_peer
      run_once: true  # noqa: run-once[task]

    - name: Check the inputs, size the daemons and render the settings
      provision.cluster.plan:
        services: "{{ __common_services }}"
        is_site: "{{ __common_site | default(false) }}"
      run_once: true  # noqa: run-once[task]
      register: __common_plan

- name: Install
  ansible.builtin.import_tasks: install.yml
  tags: install

- name: Finish the install by itself
  ansible.builtin.import_role: {name: provision.cluster.common, tasks_from: before_configure}
  tags: install

- name: Unpack the archives and write the settings
  provision.cluster.configure:
  register: __common_configured
  tags: configure

- name: Stop, roll back or reload some daemons before others
  ansible.builtin.import_role: {name: provision.cluster.common, tasks_from: before_run}
  tags: run

- name: Start, restart or stop the daemons
  provision.cluster.run:
  tags: run

- name: Let later nodes join
  ansible.builtin.import_role: {name: provision.cluster.common, tasks_from: join}
  tags: run

- name: Start the daemons that come after others
  ansible.builtin.import_role: {name: provision.cluster.common, tasks_from: stages}
  tags: run

- name: Wait until the daemons are ready
  provision.cluster.wait:
  tags: run

- name: End here unless a ready service has a last step
  ansible.builtin.meta: end_role
  when: not __common_plan.finalize
  tags: run

- name: Initialize a new service, or make an upgrade final
  provision.cluster.run:
    step: finalize
  tags: run
