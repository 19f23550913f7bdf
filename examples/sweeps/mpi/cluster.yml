# yaml-language-server: $schema=../../../schemas/cluster.schema.json
# In the test lab, as installing Open MPI takes root:
#   make lab && tests/lab/enter .venv/bin/provision sweep run examples/sweeps/mpi/sweep.yml
name: pi
provider: {type: oar, frontend: frontend, walltime: 1h, image: debian12-min}
resources:
  worker: {count: 2, cluster: alpha}
services:
  mpi:
    master: worker
    # The build's node gets them all the same.
    compilers: false
    # The lab's nodes share their cores.
    config: {hwloc_base_binding_policy: none, mpi_yield_when_idle: true}
