---
- name: Use HTCondor, stop it and remove it
  hosts: all
  gather_facts: false
  tasks:
    - name: Run a job on the other host
      ansible.builtin.command:
        cmd: runuser -l provision -c 'condor_submit > /dev/null && condor_wait -wait 120 events > /dev/null && cat out'
        stdin: |
          executable = /usr/bin/hostname
          output = out
          log = events
          requirements = regexp("^alpha-2", Machine)
          queue
      changed_when: false
      register: job
      failed_when: not job.stdout.startswith('alpha-2')
      when: "'htcondor_master' in group_names"

    - name: Stop HTCondor
      ansible.builtin.include_role:
        name: provision.cluster.htcondor
      vars:
        htcondor_state: stopped

    - name: Find the settings, but no daemon of ours or of the package's
      ansible.builtin.shell: test -f /var/lib/provision/htcondor/conf/condor_config.conf && ! pgrep ^condor_
      changed_when: false

    - name: Remove HTCondor
      ansible.builtin.include_role:
        name: provision.cluster.htcondor
      vars:
        htcondor_state: absent

    - name: Find its folder gone
      ansible.builtin.command: test ! -e /var/lib/provision/htcondor
      changed_when: false
