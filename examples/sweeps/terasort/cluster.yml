# yaml-language-server: $schema=../../../schemas/cluster.schema.json
name: terasort
provider: {memory: 4G}
resources: {master: 1, worker: 2}
services:
  hadoop: {source: registry}
