"""Validating on whole configurations, where each has a row for several workloads.

A row that is left out alone is still known from its other workloads, so its error says nothing of a
configuration that was never measured.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from perfcamp.inventory.spaces.space import Key, Space
from perfcamp.learners.errors import Floats, Indices, error_scales
from perfcamp.learners.models.learner import Learner
from perfcamp.learners.progress import steps
from perfcamp.learners.resampling import cross_validation

_FEWEST = 8  # configurations, for some to stand for new ones
_FOLDS, _ENOUGH_HELD_OUT = 5, 100  # the latter are configurations
_LEAST_REPEATED = 0.2  # of the rows. With fewer, leaving out rows comes to the same.


def configuration_numbers(space: Space, keys: Sequence[Key]) -> Indices | None:
    """The same number for rows that differ only in their workload.

    None if rows are as good to validate on: few repeat a configuration, or there is no new one to ask for.
    """
    if not space.workload_names:
        return None
    chosen = {place: option for place, option in enumerate(space.options.values()) if not option.is_workload}
    seen: dict[Key, int] = {}
    numbers = np.array([seen.setdefault(tuple(key[place] for place in chosen), len(seen)) for key in keys])
    most = min(
        math.prod(len(option.values) for option in chosen.values()) - 1, (1 - _LEAST_REPEATED) * len(keys)
    )
    return numbers if _FEWEST <= len(seen) <= most else None


def validate_by_configuration(
    learner: Learner, fit: Callable[[Indices], Learner], frame: pd.DataFrame, values: Floats, numbers: Indices
) -> None:
    """Sets the learner's error, and widens its intervals. `fit` gives a learner like it, from some rows."""
    count = int(numbers.max()) + 1
    folds = cross_validation(count, np.random.default_rng(0), _FOLDS)
    rows, predictions, intervals = [], [], []
    for _, held in steps(folds[: math.ceil(_ENOUGH_HELD_OUT * _FOLDS / count)], "test"):
        is_held = np.isin(numbers, held)
        rows.append(np.flatnonzero(is_held))
        predicted, interval = fit(np.flatnonzero(~is_held)).predict_with_interval(frame[is_held])
        predictions.append(predicted)
        intervals.append(interval)
    tested = np.concatenate(rows)
    misses = np.abs(np.concatenate(predictions) - values[tested]) / error_scales(values)[tested]
    learner.validation_error_ = float(misses.mean())
    if all(intervals):
        lows, highs = np.hstack([np.array(interval) for interval in intervals])
        learner.widen(values[tested], (lows, highs))
