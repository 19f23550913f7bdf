---
- name: Provide a JDK
  ansible.builtin.import_tasks: provide.yml

- name: Put Java on the PATH
  provision.cluster.settings:
    product: java
    templates: "{{ {__common_profiles ~ '/90-java.sh': 'profile.sh.j2'} }}"
