---
# Sets `java_home`. Other roles include this with their own `java_versions`.
- name: Look for a JDK, unless the last one found is the best
  ansible.builtin.include_tasks: find.yml
  when: __java_major | default(0) | int != __java_versions | first
