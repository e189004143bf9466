/* Linear finite elements on a regularly refined triangle.
 *
 * A grid with n intervals a side has the points (i, j) with i, j >= 0 and i + j <= n. Those with i, j >= 1 and
 * i + j < n are unknowns, and the others hold boundary values. A line is the points with one j. */
#ifndef GRID_H
#define GRID_H

#include <stddef.h>

/* How strongly a point is tied to its two neighbours in each direction. The same on every level. */
typedef struct {
    double along;    /* (i +- 1, j) */
    double across;   /* (i, j +- 1) */
    double diagonal; /* (i + 1, j - 1) and (i - 1, j + 1) */
    double centre;
} Stencil;

typedef struct Grid {
    int n;
    Stencil stencil;
    double *u, *f, *work; /* the solution, the right-hand side, and room for a third field */
    double *pivots;       /* the inverse pivots of a line's tridiagonal system */
    struct Grid *coarser; /* NULL on the coarsest level */
} Grid;

/* A grid with all its coarser ones, filled with zeros. */
Grid *new_grid(int n, Stencil stencil);
void free_grid(Grid *grid);

/* Puts f - Au into `work`, and returns its Euclidean norm. */
double residual(Grid *grid);

/* Makes the residual in `work` the right-hand side of the coarser grid, whose solution starts from zero. */
void restrict_residual(Grid *grid);

/* Interpolates the coarser grid's solution, and adds it. */
void add_correction(Grid *grid);

static inline size_t at(const Grid *grid, int i, int j) { return (size_t)j * (grid->n + 1) + i; }

/* The pull on point p of its four neighbours on other lines. */
static inline double off_line(Stencil s, const double *u, size_t p, size_t row) {
    return s.across * (u[p - row] + u[p + row]) + s.diagonal * (u[p - row + 1] + u[p + row - 1]);
}

static inline double defect(Stencil s, const double *u, const double *f, size_t p, size_t row) {
    return f[p] + s.along * (u[p - 1] + u[p + 1]) + off_line(s, u, p, row) - s.centre * u[p];
}

#endif
