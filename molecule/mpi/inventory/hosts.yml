---
# Debian 13 has Open MPI 5. The sweeps' tests have Debian 12 and Open MPI 4.
all:
  children:
    mpi_master: {hosts: {alpha-1: null}}
    mpi_workers: {hosts: {alpha-1: null, alpha-2: null}}
  vars:
    lab_image: debian13-min
    lab_archives: []
    mpi_compilers: false
