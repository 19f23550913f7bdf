---
- name: Refuse the way back, and use what the upgrade kept
  hosts: all
  gather_facts: false
  tasks:
    - name: Ask for the oldest Hadoop again
      block:
        - name: Run the role
          ansible.builtin.include_role:
            name: provision.cluster.hadoop
      rescue:
        - name: Keep the reason
          ansible.builtin.set_fact:
            refusal: "{{ ansible_failed_result.msg }}"

    - name: Expect a refusal
      ansible.builtin.assert:
        that: "'a downgrade to 3.3.6 is refused' in refusal"

    - name: Find only the new install, and no copy of the old file system's image
      ansible.builtin.shell: ls -d installs/* hadoop/data/namenode/previous
      args:
        chdir: /var/lib/provision
      changed_when: false
      register: found
      failed_when: found.stdout is not match('installs/hadoop-\w+$')

    - name: Count the words of the old counts
      ansible.builtin.script: ../lab/wordcount.sh kept.counts
      changed_when: true
      register: counts
      failed_when: counts.stdout is not search('old\s1') or 'application_' not in counts.stdout ~ counts.stderr
      when: "'hadoop_master' in group_names"
