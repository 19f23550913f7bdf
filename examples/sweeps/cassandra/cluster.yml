# yaml-language-server: $schema=../../../schemas/cluster.schema.json
name: outage
provider: {memory: 2G}
resources: {db: 3, client: 2}
services:
  cassandra: {source: registry, nodes: db, clients: client}
