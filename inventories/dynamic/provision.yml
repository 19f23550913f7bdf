---
# A cluster that `provision up` has started:
#   PROVISION_CLUSTER=terasort ansible -i inventories/dynamic worker -m ping
# `cluster: terasort` in this file does the same as the variable.
plugin: provision.cluster.provision
