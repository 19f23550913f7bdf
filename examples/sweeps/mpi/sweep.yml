# yaml-language-server: $schema=../../../schemas/sweep.schema.json
# An MPI program, compiled once for each optimisation and run with more and more ranks.
name: pi
cluster: cluster.yml
parameters:
  optimisation: [O0, O2]
  ranks: [1, 2, 4]
repeat: 3
build:
  files: [src/]
  run: make CFLAGS=-{{ optimisation }}
  outputs: [bin/]
run: [mpirun, --machinefile, "{{ machinefile }}", --map-by, node, -np, "{{ ranks }}", bin/pi, 100000000]
timeout: 5m
metrics:
  compute_seconds: 'in ([\d.]+) s'
