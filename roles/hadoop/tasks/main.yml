---
- name: Set Hadoop up on its nodes
  when: __hadoop_member
  block:
    - name: Install
      ansible.builtin.import_tasks: install.yml

    - name: Configure
      ansible.builtin.import_tasks: configure.yml

    - name: Start
      ansible.builtin.import_tasks: start.yml

    - name: Wait
      ansible.builtin.import_tasks: wait.yml
      when: provision_wait
