---
title: Open MPI
member_groups: [master, workers]
programs: [mpirun, ssh, mpicc, make]
