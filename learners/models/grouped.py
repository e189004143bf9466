"""Validating on whole configurations, where each has a row for several workloads.

A row that is left out alone is still known from its other workloads, so its error says nothing of a
configuration that was never measured.
"""

import math
from collections.abc import Callable

import numpy as np
import pandas as pd

from perfcamp.inventory.spaces.space import Space
from perfcamp.learners.errors import Floats, Indices, error_scales
from perfcamp.learners.models import create
from perfcamp.learners.models.learner import Learner
from perfcamp.learners.progress import steps
from perfcamp.learners.resampling import cross_validation

_FEWEST = 8  # configurations, for some to stand for new ones
_FOLDS, _ENOUGH_HELD_OUT = 5, 100  # the latter are configurations
_LEAST_REPEATED = 0.2  # of the rows. With fewer, leaving out rows comes to the same.

Fit = Callable[[Learner, pd.DataFrame, Floats, Floats], Learner]  # from a learner to copy, and rows


def configuration_numbers(space: Space, frame: pd.DataFrame) -> Indices | None:
    """The same number for rows that differ only in their workload.

    None if rows are as good to validate on: few repeat a configuration, or there is no new one to ask for.
    """
    chosen = [option for option in space.options.values() if not option.is_workload]
    if not (space.workload_names and chosen):
        return None
    groups = frame.groupby([option.name for option in chosen], dropna=False, sort=False)
    most = min(math.prod(len(option.values) for option in chosen) - 1, (1 - _LEAST_REPEATED) * len(frame))
    numbers = groups.ngroup().to_numpy().astype(np.intp)
    return numbers if _FEWEST <= numbers.max() + 1 <= most else None


def fit_by_configuration(
    fit: Fit, learner: Learner, space: Space, frame: pd.DataFrame, values: Floats, deviations: Floats
) -> Learner:
    """A fit whose error and intervals are those of a new configuration. The last call of `fit` gives it."""
    numbers = configuration_numbers(space, frame) if learner.get_params().get("validate", True) else None
    if numbers is None:
        return fit(learner, frame, values, deviations)
    quick, count = create(learner).validating(False), int(numbers.max()) + 1
    folds = cross_validation(count, np.random.default_rng(0), _FOLDS)
    tested, answers = [], []
    for _, held in steps(folds[: math.ceil(_ENOUGH_HELD_OUT * _FOLDS / count)], "test"):
        known = ~np.isin(numbers, held)
        tested.append(np.flatnonzero(~known))
        answers.append(
            fit(quick, frame[known], values[known], deviations[known]).predict_with_interval(frame[~known])
        )
    rows, (predictions, intervals) = np.concatenate(tested), zip(*answers, strict=True)
    fitted = fit(quick, frame, values, deviations)
    misses = np.abs(np.concatenate(predictions) - values[rows]) / error_scales(values)[rows]
    fitted.validation_error_ = float(misses.mean())
    if all(intervals):
        lows, highs = np.hstack(intervals)
        fitted.widen(values[rows], (lows, highs))
    return fitted
