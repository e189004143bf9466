"""Learning which options change how a program follows its cores' speed.

One algorithm may be bound by the core's units and another by latency, so one slope would add noise to both.
"""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from perfcamp.learners.errors import Floats, Indices
from perfcamp.learners.timings.cores import LEAST_EVIDENCE, WILD, OptionSlopes
from perfcamp.learners.timings.typical import DEVIATIONS_PER_ERROR

_MOST_OPTIONS = 3
_LEAST_CONFIGURATIONS = 6
_USUAL_SHIFT = 0.3  # the deviation of a value's slope from the campaign's


def learn_option_slopes(
    slowness: Floats, errors: Floats, owners: Indices, configurations: Sequence[Mapping[str, object]]
) -> tuple[OptionSlopes, Floats]:
    """By forward selection. Also gives what is left of each error, by slopes fitted to other configurations.

    The arrays have an entry for each repeat: its slowness, what the campaign's slopes leave of its
    logarithm, and the place of its configuration.
    """
    counts = np.bincount(owners, minlength=len(configurations))
    if (repeated := np.count_nonzero(counts)) < _LEAST_CONFIGURATIONS:
        return {}, errors
    options = {
        name: np.unique([str(row.get(name)) for row in configurations], return_inverse=True)
        for name in configurations[owners[0]]
    }
    options = {name: (values, codes) for name, (values, codes) in options.items() if len(values) > 1}
    found, weights = dict[str, dict[str, float]](), 1 / counts[owners]
    while options and len(found) < _MOST_OPTIONS and errors.any():
        deviation = DEVIATIONS_PER_ERROR * float(np.abs(errors).mean())
        clipped, ridge = errors.clip(-WILD * deviation, WILD * deviation), (deviation / _USUAL_SHIFT) ** 2
        products, squares = (
            np.bincount(owners, slowness * each, len(counts)) for each in (clipped, slowness)
        )
        shifts, left = {}, {}
        for name, (_, codes) in options.items():
            above, below = np.bincount(codes, products), np.bincount(codes, squares) + ridge
            held_out = (above[codes] - products) / (below[codes] - squares)
            shifts[name], left[name] = above / below, errors - slowness * held_out[owners]
        best = min(left, key=lambda name: np.abs(left[name]) @ weights)
        needed = (LEAST_EVIDENCE + math.log(len(options))) / repeated  # more, for each option tried
        if np.abs(left[best]) @ weights >= np.abs(errors) @ weights * math.exp(-needed):
            break
        values, _ = options.pop(best)
        found[best] = dict(zip(values.tolist(), shifts[best].round(3).tolist(), strict=True))
        errors = left[best]
    return found, errors
