---
# Settings, data, logs and process records go below this folder.
provision_base_dir: >-
  {{ '/var/lib/provision' if provision_node.root else '/var/tmp/provision-' ~ provision_node.login }}

# Archives are unpacked here. Nodes that share a file system may share this folder.
provision_install_dir: "{{ provision_base_dir }}/installs"

# The name or address that daemons listen on and that other nodes dial.
provision_address: "{{ ansible_host | default(inventory_hostname) }}"

# Whether the roles may add a user and packages. Otherwise they keep to the two folders above.
provision_manage_system: "{{ provision_node.root }}"

# The account that runs the daemons.
provision_user: "{{ 'provision' if provision_manage_system else provision_node.login }}"

# What the services may use of this node. Null means all that it has.
provision_memory_mb: null
provision_cores: null

# Added to the ports that nodes on one machine cannot share, even on different addresses.
provision_port_offset: 0

# Whether a role waits for its daemons. If not, run its `wait` tasks later.
provision_wait: true

# Seconds that a product's daemons get to become ready.
provision_timeout: 600
