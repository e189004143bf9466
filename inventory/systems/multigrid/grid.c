#include "grid.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { COARSEST = 4 }; /* intervals a side, which leaves three unknowns */

static void *zeros(size_t count, size_t size) {
    void *memory = calloc(count, size);
    if (!memory) {
        fputs("There is not enough memory. Lower LEVELS.\n", stderr);
        exit(1);
    }
    return memory;
}

Grid *new_grid(int n, Stencil stencil) {
    size_t points = (size_t)(n + 1) * (n + 1);
    Grid *grid = zeros(1, sizeof *grid);
    grid->n = n;
    grid->stencil = stencil;
    grid->u = zeros(points, sizeof(double));
    grid->f = zeros(points, sizeof(double));
    grid->work = zeros(points, sizeof(double));
    grid->pivots = zeros(n, sizeof(double));
    for (int i = 1; i < n; i++)
        grid->pivots[i] = 1 / (stencil.centre - stencil.along * stencil.along * grid->pivots[i - 1]);
    grid->coarser = n > COARSEST ? new_grid(n / 2, stencil) : NULL;
    return grid;
}

void free_grid(Grid *grid) {
    if (!grid)
        return;
    free_grid(grid->coarser);
    free(grid->u);
    free(grid->f);
    free(grid->work);
    free(grid->pivots);
    free(grid);
}

double residual(Grid *grid) {
    const Stencil s = grid->stencil;
    double squares = 0;
    for (int j = 1; j < grid->n - 1; j++)
        for (int i = 1; i + j < grid->n; i++) {
            size_t p = at(grid, i, j);
            double r = grid->work[p] = defect(s, grid->u, grid->f, p, grid->n + 1);
            squares += r * r;
        }
    return sqrt(squares);
}

/* The transpose of the interpolation. The six neighbours of a coarse unknown are all unknowns. */
void restrict_residual(Grid *grid) {
    Grid *coarse = grid->coarser;
    const double *r = grid->work;
    const size_t row = grid->n + 1;
    for (int j = 1; j < coarse->n - 1; j++)
        for (int i = 1; i + j < coarse->n; i++) {
            size_t p = at(grid, 2 * i, 2 * j), q = at(coarse, i, j);
            double around = r[p - 1] + r[p + 1] + r[p - row] + r[p + row] + r[p - row + 1] + r[p + row - 1];
            coarse->f[q] = r[p] + around / 2;
            coarse->u[q] = 0;
        }
}

/* A fine point is the middle of a coarse edge, or else a coarse point, which is then both of the ends. */
void add_correction(Grid *grid) {
    const Grid *coarse = grid->coarser;
    for (int j = 1; j < grid->n - 1; j++)
        for (int i = 1; i + j < grid->n; i++) {
            double one_end = coarse->u[at(coarse, (i + 1) / 2, j / 2)];
            double other_end = coarse->u[at(coarse, i / 2, (j + 1) / 2)];
            grid->u[at(grid, i, j)] += (one_end + other_end) / 2;
        }
}
