---
title: Cassandra
release_path: cassandra/{version}/apache-cassandra-{version}-bin.tar.gz
launcher: bin/cassandra
main_jar_prefix: lib/(?:apache-cassandra|cassandra-all)
notable: {asyncore: "(lib|pylib)/(py)?asyncore[-/]"}

series:
  "4.1": {latest: 4.1.10, java: [11, 8]}
  "5.0": {latest: 5.0.9, java: [17, 11]}

daemons:
  cassandra: {group: nodes, heap: {least: 512, share: 0.125, most: 16384}, core_share: 0.25, holds_data: true}

files:
  cassandra: {extension: yaml, readers: &all [cassandra], needed: [native_transport_port, partitioner]}
  cassandra-env: {extension: sh, template: cassandra-env.sh.j2, readers: *all, needed: [JAVA_HOME, JMX_PORT]}
  cassandra-rackdc: {extension: properties, readers: *all}
  cassandra-topology: {extension: properties, readers: *all}
  commitlog_archiving: {extension: properties, readers: *all}
  jvm-server: &options {extension: options, readers: *all, extends_stock: true}
  jvm8-server: *options
  jvm11-server: *options
  jvm17-server: *options
