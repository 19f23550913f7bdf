/* Integrate 4 / (1 + x * x) from 0 to 1, in as many steps as the argument says. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    int rank, ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);

    long steps = atol(argv[1]);
    MPI_Barrier(MPI_COMM_WORLD);
    double began = MPI_Wtime(), part = 0, sum;
    for (long step = rank; step < steps; step += ranks) {
        double x = (step + 0.5) / steps;
        part += 4 / (1 + x * x);
    }
    MPI_Reduce(&part, &sum, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);

    if (rank == 0)
        printf("pi is %.8f, by %d ranks in %.3f s\n", sum / steps, ranks, MPI_Wtime() - began);
    return MPI_Finalize();
}
