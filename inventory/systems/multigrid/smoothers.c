/* Every sweep multiplies by its weight, also by 1, so the relaxation parameter does not change its cost. */
#include "smoothers.h"

#include <string.h>

static void jacobi(Grid *grid, double weight) {
    const Stencil s = grid->stencil;
    const double step = weight / s.centre;
    for (int j = 1; j < grid->n - 1; j++)
        for (size_t p = at(grid, 1, j); p < at(grid, grid->n - j, j); p++)
            grid->work[p] = defect(s, grid->u, grid->f, p, grid->n + 1);
    for (int j = 1; j < grid->n - 1; j++)
        for (size_t p = at(grid, 1, j); p < at(grid, grid->n - j, j); p++)
            grid->u[p] += step * grid->work[p];
}

/* Gauss-Seidel by colours. No two neighbours have the same (i - j) mod 3. */
static void three_colour(Grid *grid, double weight) {
    const Stencil s = grid->stencil;
    const double step = weight / s.centre;
    for (int colour = 0; colour < 3; colour++)
        for (int j = 1; j < grid->n - 1; j++)
            for (size_t p = at(grid, 1 + (j + colour) % 3, j); p < at(grid, grid->n - j, j); p += 3)
                grid->u[p] += step * defect(s, grid->u, grid->f, p, grid->n + 1);
}

/* Solves for all unknowns of line j at once, by the Thomas algorithm. */
static void relax_line(Grid *grid, int j, double weight) {
    const Stencil s = grid->stencil;
    const size_t start = at(grid, 0, j);
    const int last = grid->n - j - 1;
    const double *pivots = grid->pivots;
    double *eliminated = grid->work + start, change = 0;
    for (int i = 1; i <= last; i++)
        eliminated[i] = change =
            (defect(s, grid->u, grid->f, start + i, grid->n + 1) + s.along * change) * pivots[i];
    change = 0;
    for (int i = last; i >= 1; i--) {
        change = eliminated[i] + s.along * pivots[i] * change;
        grid->u[start + i] += weight * change;
    }
}

static void line(Grid *grid, double weight) {
    for (int j = 1; j < grid->n - 1; j++)
        relax_line(grid, j, weight);
}

/* The lines that the coarser grid has come first. */
static void zebra(Grid *grid, double weight) {
    for (int first = 2; first >= 1; first--)
        for (int j = first; j < grid->n - 1; j += 2)
            relax_line(grid, j, weight);
}

static const Smoother smoothers[] = {
    {"jacobi", jacobi, 0.8},
    {"three-colour", three_colour, 1.1},
    {"line", line, 1.1},
    {"zebra", zebra, 1.1},
};

const Smoother *find_smoother(const char *name) {
    for (size_t k = 0; k < sizeof smoothers / sizeof *smoothers; k++)
        if (!strcmp(smoothers[k].name, name))
            return &smoothers[k];
    return NULL;
}
