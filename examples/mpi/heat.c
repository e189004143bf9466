/* Heat in a plate, by Jacobi steps. Each rank has a band of rows, and swaps its edges with its neighbours.
   With a halo of several rows, ranks talk less often and compute some rows twice.

   Usage: heat SIZE HALO */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { STEPS = 48 };

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int rank, ranks, size = atoi(argv[1]), halo = atoi(argv[2]);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    int first = size * rank / ranks, own = size * (rank + 1) / ranks - first, rows = own + 2 * halo;
    int above = rank ? rank - 1 : MPI_PROC_NULL, below = rank + 1 < ranks ? rank + 1 : MPI_PROC_NULL;
    double *now = calloc((size_t)rows * size, sizeof *now), *next = calloc((size_t)rows * size, sizeof *next);
    for (int row = 0; row < rows; row++) now[row * size] = next[row * size] = 1; /* the left edge is hot */

    double start = MPI_Wtime();
    for (int step = 0; step < STEPS; step++) {
        if (step % halo == 0) {
            int count = halo * size;
            MPI_Sendrecv(now + count, count, MPI_DOUBLE, above, 0, now + (halo + own) * size, count, MPI_DOUBLE,
                         below, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            MPI_Sendrecv(now + own * size, count, MPI_DOUBLE, below, 0, now, count, MPI_DOUBLE, above, 0,
                         MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        }
        for (int row = rank ? 1 : halo; row < (below == MPI_PROC_NULL ? halo + own : rows - 1); row++)
            for (int at = row * size + 1; at < (row + 1) * size - 1; at++)
                next[at] = (now[at - 1] + now[at + 1] + now[at - size] + now[at + size]) / 4;
        double *spare = now;
        now = next;
        next = spare;
    }

    double heat = 0, total;
    for (int at = halo * size; at < (halo + own) * size; at++) heat += now[at];
    MPI_Reduce(&heat, &total, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
    if (!rank) printf("{\"ranks\": %d, \"heat\": %.6f, \"seconds\": %.6f}\n", ranks, total, MPI_Wtime() - start);
    MPI_Finalize();
}
