# yaml-language-server: $schema=../../../schemas/sweep.schema.json
# TeraSort over the size of its input and the number of workers.
name: terasort
cluster: cluster.yml
parameters:
  size: [20MB, 200MB]
  workers: [1, 2]
configure:
  resources: {worker: "{{ workers }}"}
dataset:
  # A row has 100 bytes.
  generate: hadoop jar "$HADOOP_HOME"/share/hadoop/mapreduce/hadoop-mapreduce-examples-*.jar teragen {{ size | bytes // 100 }} {{ input }}
run: >-
  hadoop jar "$HADOOP_HOME"/share/hadoop/mapreduce/hadoop-mapreduce-examples-*.jar
  terasort -Dmapreduce.job.reduces={{ workers }} {{ input }} {{ output }}
timeout: 20m
metrics:
  rows: 'Reduce output records=(\d+)'
  cpu_ms: 'CPU time spent \(ms\)=(\d+)'
