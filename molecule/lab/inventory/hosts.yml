---
all:
  vars:
    ansible_user: root
    ansible_pipelining: true
    # Every boot of a lab node makes a new host key.
    ansible_ssh_args: >-
      -o ControlMaster=auto -o ControlPersist=20s -o LogLevel=ERROR
      -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null
    # The nodes share this machine.
    provision_memory_mb: 3200
    # Where create.yml puts the archives that `lab_archives` names.
    archives: "{{ lookup('ansible.builtin.env', 'MOLECULE_EPHEMERAL_DIRECTORY') }}"
    # In place of Temurin, whose site the lab does not reach.
    java_download: false
    java_fallbacks:
      - {version: 11, architecture: "{{ lab_architecture }}", archive: "{{ archives }}/java-11"}
      - {version: 17, architecture: "{{ lab_architecture }}", archive: "{{ archives }}/java-17"}
    lab_architecture: "{{ lookup('ansible.builtin.pipe', 'uname -m') }}"
