# yaml-language-server: $schema=../schemas/cluster.schema.json
# Three imaged nodes in a VLAN of the test lab:
#   make lab && tests/lab/enter .venv/bin/provision up examples/lab.yml
name: lab

provider:
  type: oar
  frontend: frontend
  walltime: 1h
  image: debian12-min
  vlan: routed

resources:
  master: {count: 1, cluster: alpha}
  worker: {nodes: [alpha-4, alpha-5]} # on two switches, which become racks

services:
  java: {version: 17}
  hadoop: {source: registry}
  spark: {source: registry, mode: yarn}
  cassandra: {source: registry}
