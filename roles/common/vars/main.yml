---
__common_profiles: "{{ provision_base_dir }}/profile.d"
__common_tmp: "{{ provision_base_dir }}/tmp"

# Loopback addresses have no names, so their daemons get a hosts file in place of the resolver.
__common_daemon_options: >-
  -Djava.net.preferIPv4Stack=true -Djava.io.tmpdir={{ __common_tmp }}
  {{- ' -Djdk.net.hosts.file=' ~ provision_base_dir ~ '/hosts' if provision_node.loopback else '' }}
