"""Keeping a forecast steady from one round to the next."""

import math

HORIZON = 50  # times the sample. A target that needs more is not in sight.

_BACK_IN_SIGHT = 10  # times the sample


def smoothed(more: float, before: float | None, rows: int) -> float:
    """Blends a new forecast with the last. Both count configurations, and are infinite if out of sight.

    A forecast that reaches far beyond the sample is mostly chance, so it moves the last one only halfway.
    """
    if before is None or more <= rows:
        return more
    if before == math.inf:
        return more if more <= _BACK_IN_SIGHT * rows else math.inf
    blend = math.sqrt(max(before, rows) * min(more, 2 * HORIZON * rows))
    return blend if blend <= HORIZON * rows else math.inf
