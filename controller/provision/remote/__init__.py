"""Running things on nodes and frontends, directly rather than through Ansible."""
