---
# Every service on three hosts of your own:
#   ansible-playbook -i inventories/static --become provision.cluster.site
all:
  children:
    masters:
      hosts:
        node-1.example.org:
    workers:
      hosts:
        node-[2:3].example.org:
    hadoop_master: {children: {masters: null}}
    hadoop_workers: {children: {workers: null}}
    spark_master: {children: {masters: null}}
    cassandra_nodes: {children: {workers: null}}
    cassandra_clients: {children: {masters: null}}
  vars:
    ansible_pipelining: true
    hadoop_config:
      hdfs-site: {dfs.blocksize: 256m}
    # This series has a Cassandra connector.
    spark_version: "3.5"
    spark_mode: yarn
