---
# Python 3.12 dropped asyncore, and the import hooks of the six that older releases bundle.
__cassandra_cqlsh_is_too_old: >-
  {{ __common_inputs.source is defined
     and provision_node.python_version is version('3.12', '>=')
     and 'asyncore' not in __common_inputs.source.holds | default([]) }}

__cassandra_packages: "{{ cassandra_pypi_mirror | regex_replace('/$', '') }}/packages"
__cassandra_wheels:
  - product: pyasyncore
    file_name: pyasyncore.whl
    checksum: sha256:269bbc5252671827387636822841a1fb721ec6e858b23a3e12cf92eb1f97da2a
    urls:
      - "{{ __cassandra_packages }}/1f/ab/b10cee56269ae150763f3f83b3e9305a11f42f50b3dcd58eeb8f7988f0bb/pyasyncore-1.0.5-py3-none-any.whl"
  - product: six
    file_name: six.whl
    checksum: sha256:4721f391ed90541fddacab5acf947aa0d3dc7d27b2e1e8eda2be8970586c3274
    urls:
      - "{{ __cassandra_packages }}/b7/ce/149a00dd41f10bc29e5921b496af8b574d8413afcd5e30dfa0ed46c2cc5e/six-1.17.0-py2.py3-none-any.whl"
