---
- name: Use Java, then remove it
  hosts: all
  gather_facts: false
  tasks:
    - name: Compile and run a program in a login shell
      ansible.builtin.command:
        cmd: bash -le
        stdin: |
          echo 'class A { public static void main(String[] a) {
              System.out.println(Runtime.version().feature() + " " + System.getProperty("java.home")); } }' > A.java
          javac A.java
          java A
      changed_when: false
      register: program
      failed_when: not program.stdout.startswith('17 ' ~ expected_home)

    - name: Remove Java
      ansible.builtin.include_role:
        name: provision.cluster.java
      vars:
        java_state: absent

    - name: Find nothing of ours left
      ansible.builtin.command: find /etc /var/lib -name 'provision*'
      changed_when: false
      register: left
      failed_when: left.stdout != ''
