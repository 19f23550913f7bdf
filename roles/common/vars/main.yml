---
__common_profiles: "{{ provision_base_dir }}/profile.d"
__common_tmp: "{{ provision_base_dir }}/tmp"

# On so few cores, the optimising compiler takes more from the jobs than it gives to a daemon.
__common_quick_start: "{{ '-XX:TieredStopAtLevel=1' if provision_node.cores <= 2 else '' }}"

# Loopback addresses have no names, so their daemons get a hosts file in place of the resolver.
__common_daemon_options: >-
  -Djava.net.preferIPv4Stack=true -Djava.io.tmpdir={{ __common_tmp }} {{ __common_quick_start }}
  {{ '-Djdk.net.hosts.file=' ~ provision_base_dir ~ '/hosts' if provision_node.loopback else '' }}
