---
- name: Find a JDK, or install the distribution's
  provision.cluster.jdk:
    versions: "{{ __java_versions }}"
    install_dir: "{{ provision_install_dir }}"
    packages: "{{ __java_packages if provision_manage_system else {} }}"
  when: not __java_user_archive_suits
  register: __java_found

- name: Require an archive where there is no other JDK
  ansible.builtin.fail:
    msg: >-
      The node has no JDK {{ __java_versions | join(' or ') }}, and {{ __java_found.reason }}.
      Set java_archive or java_fallbacks.
  when: __java_found.missing is defined and not __java_archives

- name: Install a JDK from its archive
  provision.cluster.unpack:
    product: java
    archive: "{{ __java_archives[0].archive }}"
    checksum: "{{ __java_archives[0].checksum }}"
    install_dir: "{{ provision_install_dir }}"
  when: __java_found.jdk is undefined
  register: __java_unpacked

- name: Remember where Java is
  ansible.builtin.set_fact:
    java_home: "{{ __java_found.jdk.home | default(__java_unpacked.home) }}"
    __java_major: "{{ __java_found.jdk.version | default(__java_archives[0].version) }}"
