/* Solves -laplace(u) = f on a triangle by multigrid, for a known u, and prints how quickly and how well. */
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "grid.h"
#include "smoothers.h"

#define USAGE "usage: [LEVELS=7] [CYCLES=15] multigrid jacobi|three-colour|line|zebra V|F on|off PRE POST ALPHA BETA"
#define REDUCTION 1e-8 /* of the residual, at which the problem counts as solved */
#define SLOWEST 0.9999 /* the convergence factor that is assumed of a cycle that makes no progress */

enum { COARSEST_SWEEPS = 20, MOST_CYCLES = 1000, SETTLED_CYCLES = 3 };

typedef struct {
    const Smoother *smoother;
    double weight;
    int pre, post;
    bool is_f_cycle;
} Method;

/* Its angles in radians. The smallest is at the tip, opposite the lines, which so follow the strongest ties. */
typedef struct {
    double origin, base, tip;
} Triangle;

static Triangle triangle_with(double alpha, double beta) {
    double angles[] = {alpha, beta, 180 - alpha - beta}, radian = acos(-1) / 180;
    int tip = 0;
    for (int k = 1; k < 3; k++)
        tip = angles[k] < angles[tip] ? k : tip;
    return (Triangle){angles[(tip + 1) % 3] * radian, angles[(tip + 2) % 3] * radian, angles[tip] * radian};
}

/* With linear elements, the weight of an edge is the cotangent of the angle opposite it. */
static Stencil stencil_of(Triangle t) {
    Stencil s = {.along = 1 / tan(t.tip), .across = 1 / tan(t.base), .diagonal = 1 / tan(t.origin)};
    s.centre = 2 * (s.along + s.across + s.diagonal);
    return s;
}

/* u = sin(2x + 1) exp(y), for which f = 3u. Each side is as long as the sine of the angle opposite it. */
static double exact(Triangle t, int n, int i, int j) {
    double x = (i * sin(t.tip) + j * sin(t.base) * cos(t.origin)) / n, y = j * sin(t.base) * sin(t.origin) / n;
    return sin(2 * x + 1) * exp(y);
}

/* The first guess is noise, so that its error has every frequency. */
static void pose(Grid *grid, Triangle t) {
    const int n = grid->n;
    const double basis_volume = sin(t.origin) * sin(t.base) * sin(t.tip) / n / n;
    unsigned noise = 1;
    for (int j = 0; j <= n; j++)
        for (int i = 0; i + j <= n; i++) {
            double u = exact(t, n, i, j);
            noise = noise * 1664525 + 1013904223;
            grid->u[at(grid, i, j)] = i && j && i + j < n ? (noise >> 16 & 0xffff) / 65536.0 : u;
            grid->f[at(grid, i, j)] = 3 * u * basis_volume;
        }
}

static double largest_error(const Grid *grid, Triangle t) {
    double largest = 0;
    for (int j = 1; j < grid->n - 1; j++)
        for (int i = 1; i + j < grid->n; i++)
            largest = fmax(largest, fabs(grid->u[at(grid, i, j)] - exact(t, grid->n, i, j)));
    return largest;
}

static void smooth(Grid *grid, const Method *method, int sweeps) {
    while (sweeps--)
        method->smoother->sweep(grid, method->weight);
}

/* An F-cycle treats the coarser grid with an F-cycle and then a V-cycle. */
static void cycle(Grid *grid, const Method *method, bool is_f_cycle) {
    if (!grid->coarser) {
        smooth(grid, method, COARSEST_SWEEPS);
        return;
    }
    smooth(grid, method, method->pre);
    residual(grid);
    restrict_residual(grid);
    if (is_f_cycle)
        cycle(grid->coarser, method, true);
    cycle(grid->coarser, method, false);
    add_correction(grid);
    smooth(grid, method, method->post);
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

/* Every configuration makes the same number of cycles, and the quickest counts: disturbances only add time.
 * If they do not solve the problem, the rest of the way is reckoned from the convergence factor. */
static void solve(Grid *grid, const Method *method, int cycles) {
    double norms[MOST_CYCLES + 1] = {residual(grid)}, quickest = INFINITY;
    for (int k = 1; k <= cycles; k++) {
        double start = now();
        cycle(grid, method, method->is_f_cycle);
        quickest = fmin(quickest, now() - start);
        norms[k] = residual(grid);
    }
    int last = 1;
    while (last < cycles && norms[last] > REDUCTION * norms[0])
        last++;
    int span = last < SETTLED_CYCLES ? last : SETTLED_CYCLES;
    double factor = pow(norms[last] / norms[last - span], 1.0 / span);
    double more = ceil(log(REDUCTION * norms[0] / norms[last]) / log(fmin(factor, SLOWEST)));
    printf("iteration %.6g\nconvergence %.6g\nsolution %.6g\n", quickest, factor, quickest * (last + fmax(more, 0)));
}

static void require(bool holds, const char *rule) {
    if (!holds) {
        fprintf(stderr, "%s\n%s\n", rule, USAGE);
        exit(2);
    }
}

static int whole(const char *text, int least, int most, const char *rule) {
    char *end;
    long number = strtol(text, &end, 10);
    require(*text && !*end && least <= number && number <= most, rule);
    return (int)number;
}

static bool is_first(const char *text, const char *first, const char *second, const char *rule) {
    require(!strcmp(text, first) || !strcmp(text, second), rule);
    return !strcmp(text, first);
}

static const char *setting(const char *name, const char *usual) { return getenv(name) ? getenv(name) : usual; }

int main(int count, char **words) {
    require(count == 8, "There must be seven arguments.");
    Method method = {.smoother = find_smoother(words[1])};
    require(method.smoother, "There is no such smoother.");
    method.is_f_cycle = is_first(words[2], "F", "V", "The cycle is V or F.");
    method.weight = is_first(words[3], "on", "off", "Relaxation is on or off.") ? method.smoother->weight : 1;
    method.pre = whole(words[4], 0, 100, "PRE is from 0 to 100.");
    method.post = whole(words[5], !method.pre, 100, "POST is from 0 to 100, and not 0 if PRE is.");
    int alpha = whole(words[6], 1, 178, "ALPHA is in whole degrees, from 1 to 178.");
    Triangle triangle = triangle_with(alpha, whole(words[7], 1, 179 - alpha, "BETA is from 1 to 179 - ALPHA."));
    int levels = whole(setting("LEVELS", "7"), 3, 12, "LEVELS is from 3 to 12.");
    int cycles = whole(setting("CYCLES", "15"), 1, MOST_CYCLES, "CYCLES is from 1 to 1000.");

    Grid *grid = new_grid(1 << levels, stencil_of(triangle));
    pose(grid, triangle);
    solve(grid, &method, cycles);
    printf("error %.6g\n", largest_error(grid, triangle));
    free_grid(grid);
    return 0;
}
