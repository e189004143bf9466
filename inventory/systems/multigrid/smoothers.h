#ifndef SMOOTHERS_H
#define SMOOTHERS_H

#include "grid.h"

typedef struct {
    const char *name;
    void (*sweep)(Grid *grid, double weight); /* may overwrite the grid's `work` */
    double weight;                            /* the relaxation parameter, when that is on */
} Smoother;

/* NULL if there is none of that name. */
const Smoother *find_smoother(const char *name);

#endif
