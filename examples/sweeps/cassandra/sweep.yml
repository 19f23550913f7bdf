# yaml-language-server: $schema=../../../schemas/sweep.schema.json
# Two builds of Cassandra take writes from two clients while one of three nodes is killed.
name: outage
cluster: cluster.yml
parameters:
  version: ["4.1", "5.0"]
configure:
  services:
    cassandra: {version: "{{ version }}"}
dataset:
  generate: >-
    cqlsh --request-timeout=60 -e "
    CREATE KEYSPACE load WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 3};
    CREATE TABLE load.rows (id bigint PRIMARY KEY, body text)"
run: [python3, load.py, 30]
files: [load.py]
outputs: [latencies.csv]
on: client
faults: [{at: 10s, kill: cassandra, on: db}]
timeout: 5m
metrics:
  writes: {pattern: '(\d+) writes', combine: sum}
  errors: {pattern: '(\d+) errors', combine: sum}
  worst_ms: {pattern: 'worst ([\d.]+) ms', combine: max}
