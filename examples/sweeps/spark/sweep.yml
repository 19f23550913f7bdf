# yaml-language-server: $schema=../../../schemas/sweep.schema.json
# One Spark job over a setting of the cluster's.
name: shuffle
cluster: cluster.yml
parameters:
  partitions: [8, 200]
repeat: 2
configure:
  services:
    spark: {config: {spark-defaults: {spark.sql.shuffle.partitions: "{{ partitions }}"}}}
run: [spark-submit, group.py, 2000000]
files: [group.py]
timeout: 10m
metrics:
  query_seconds: 'grouped in ([\d.]+) s'
  tasks: 'with (\d+) partitions'
