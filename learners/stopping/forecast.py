"""Keeping a forecast steady from one round to the next."""

import math

from perfcamp.learners.sizes import round_size

HORIZON = 50  # times the sample. A target that needs more is not in sight.

_BACK_IN_SIGHT = 10  # times the sample
_RISE, _FALL = 0.35, 0.6


def smoothed(more: float, before: float | None, rows: int) -> float:
    """Blends a new forecast with the last. Both count configurations, and are infinite if out of sight.

    The forecast size of the whole campaign moves only part of the way, in logarithms. It rises more slowly
    than it falls, since a single large error raises it for a few rounds only.
    """
    if before is None:
        return more
    if before == math.inf:
        return more if more <= _BACK_IN_SIGHT * rows else math.inf
    last, new = rows + max(before - round_size(rows), 0), rows + min(more, 2 * HORIZON * rows)
    blend = last * (new / last) ** (_RISE if new > last else _FALL) - rows
    return max(blend, 1) if blend <= HORIZON * rows else math.inf
