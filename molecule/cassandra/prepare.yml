---
- name: Add an account that may use sudo
  hosts: all
  gather_facts: false
  vars:
    ansible_user: root
  tasks:
    - name: Add it
      ansible.builtin.shell: |
        set -e
        apt-get update
        apt-get install --yes sudo
        useradd --create-home --shell /bin/bash admin
        install -D --owner admin /root/.ssh/authorized_keys /home/admin/.ssh/authorized_keys
        echo 'admin ALL=(ALL) NOPASSWD: ALL' > /etc/sudoers.d/admin
      args:
        creates: /etc/sudoers.d/admin
