---
title: Open MPI
member_groups: [master, workers]
programs: [mpirun, ssh, mpicc, gcc, make, /usr/lib/*/openmpi/include/mpi.h]
