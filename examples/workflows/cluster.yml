# yaml-language-server: $schema=../../schemas/cluster.schema.json
# A pool of two workers in the test lab:
#   make lab && tests/lab/enter .venv/bin/provision up examples/workflows/cluster.yml
name: pool
provider:
  type: oar
  frontend: frontend
  walltime: 1h
  image: debian13-min
resources:
  master: 1
  worker: 2
services:
  htcondor:
