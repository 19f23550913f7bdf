# yaml-language-server: $schema=../../../schemas/cluster.schema.json
name: shuffle
provider: {memory: 4G}
resources: {master: 1, worker: 1}
services:
  spark: {source: registry}
