---
- name: Give the nodes back
  hosts: localhost
  gather_facts: false
  tasks:
    - name: End the lab's jobs, which wipes their nodes
      ansible.builtin.command:
        argv: ["{{ playbook_dir }}/../../tests/lab/lab", reset]
      changed_when: true
