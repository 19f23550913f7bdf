#!/bin/bash -l
# Counts the words of a file in HDFS with MapReduce.
set -e
hadoop jar "$HADOOP_HOME"/share/hadoop/mapreduce/hadoop-mapreduce-examples-*.jar wordcount "$1" "$1.counts"
hdfs dfs -cat "$1.counts/part-*"
