# yaml-language-server: $schema=../schemas/cluster.schema.json
# Three nodes on this machine, with everything built from Maven Central and PyPI.
name: local

resources:
  master: 1
  worker: 2

services:
  java: {version: 17}
  hadoop: {source: registry}
  spark: {source: registry}
  cassandra: {source: registry}
