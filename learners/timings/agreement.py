"""Whether hosts agree on their configurations once they are on one scale."""

import math
import statistics
from collections.abc import Iterable, Sequence
from itertools import pairwise

from perfcamp.learners.timings.floor import deviation_by_steps

_FEWEST_STEPS = 4
_SURE = 4  # standard errors


def disagreement(
    shared: Iterable[tuple[Sequence[float], Sequence[float]]], least: float
) -> tuple[int, int, float]:
    """From the corrected runs of configurations on one host and on the others.

    Returns how many differ by more than noise and `least`, of how many, and the largest ratio.
    """
    pairs = [[list(map(math.log, side)) for side in pair] for pair in shared if min(*pair[0], *pair[1]) > 0]
    steps = [abs(first - other) for pair in pairs for side in pair for first, other in pairwise(side)]
    if len(steps) < _FEWEST_STEPS:
        return 0, len(pairs), 1.0
    deviation = deviation_by_steps(steps)
    gaps = [
        gap
        for here, there in pairs
        if (gap := abs(statistics.median(here) - statistics.median(there)))
        > max(math.log1p(least), _SURE * deviation * math.sqrt(1 / len(here) + 1 / len(there)))
        and (min(here) > max(there) or max(here) < min(there))
    ]
    return len(gaps), len(pairs), math.exp(max(gaps, default=0.0))
