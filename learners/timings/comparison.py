"""How much two configurations differ, from runs that were made in pairs."""

from collections.abc import Sequence

import numpy as np
from scipy import stats


def relative_change(values: Sequence[float], baseline: Sequence[float]) -> tuple[float, float | None]:
    """As a share of the baseline, with the margin of its 95% interval. A single pair has no margin."""
    ours, theirs = np.array(values), np.array(baseline)
    as_ratios = bool((ours > 0).all() and (theirs > 0).all())
    changes = np.log(ours / theirs) if as_ratios else (ours - theirs) / (np.abs(theirs).mean() or 1.0)
    mean = float(changes.mean())
    change = float(np.expm1(mean)) if as_ratios else mean
    if len(changes) < 2:
        return change, None
    margin = float(stats.t.ppf(0.975, len(changes) - 1) * stats.sem(changes))
    return change, float(np.expm1(mean + margin)) - change if as_ratios else margin
