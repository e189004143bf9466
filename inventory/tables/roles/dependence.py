"""Testing whether a column depends on the options, as a result does and a randomly drawn option does not."""

import math
from collections.abc import Sequence

from perfcamp.inventory.tables.roles.profile import Profile

_SURELY, _SURELY_NOT = 0.001, 0.02  # p-values
_ROWS_A_TERM, _SPARE_ROWS = 3, 6  # the rows that it takes to see a dependence
_MOST_ROWS, _MOST_LEVELS = 2000, 20


def follows(profile: Profile, options: Sequence[Profile]) -> bool | None:
    """Makes an F test of a linear model of the column's ranks. None if unclear, as with too few rows."""
    import numpy as np
    from scipy import stats

    numbers = profile.table.numbers(profile.column)
    # A configuration that was run three times is no more evidence than one that was run once.
    distinct = {
        cells: row
        for row, cells in enumerate(zip(profile.cells, *(own.cells for own in options), strict=True))
    }
    rows = [row for row in distinct.values() if numbers[row] is not None]
    rows = rows[:: max(math.ceil(len(rows) / _MOST_ROWS), 1)]
    terms = [np.ones((len(rows), 1))]
    for option in options:
        levels, codes = np.unique([option.cells[row] for row in rows], return_inverse=True)
        if len(levels) <= min(_MOST_LEVELS, len(rows) / _ROWS_A_TERM):
            terms.append(np.eye(len(levels))[codes][:, 1:])
        elif option.is_numeric:
            values = option.table.numbers(option.column)
            terms.append(stats.rankdata([float(values[row] or 0) for row in rows])[:, None])
    matrix, ranks = np.hstack(terms), stats.rankdata([float(numbers[row] or 0) for row in rows])
    weights, _, rank, _ = np.linalg.lstsq(matrix, ranks, rcond=None)
    if not 1 < rank < len(rows) - 1 or not ranks.var():
        return None
    left = max(float(np.sum((ranks - matrix @ weights) ** 2)), 1e-9)
    ratio = (ranks.var() * len(rows) - left) / (rank - 1) / (left / (len(rows) - rank))
    chance = stats.f.sf(ratio, rank - 1, len(rows) - rank)
    if chance < _SURELY:
        return True
    return False if chance > _SURELY_NOT and len(rows) >= _ROWS_A_TERM * rank + _SPARE_ROWS else None
