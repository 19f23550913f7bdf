---
# Debian 13 has no Java 17, and this image of it has no Python.
all:
  hosts:
    alpha-1: {lab_image: debian12-min, expected_home: /usr/lib/jvm/}
    alpha-2: {lab_image: debian13-min, expected_home: /var/lib/provision/installs/}
  vars:
    lab_archives: [java-17]
    java_version: 17
