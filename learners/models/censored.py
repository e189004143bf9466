"""Learning from runs that were stopped, of which only a lower bound is known."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.special import log_ndtr

from perfcamp.learners.errors import Floats, has_relative_error
from perfcamp.learners.models.learner import INTERVAL_Z, Learner

Fit = Callable[[pd.DataFrame, Floats, Floats], Learner]  # from configurations, values and their deviations

# Times the slowest value. Far beyond it, a timeout is a hang, which would only distort the model.
_FURTHEST = 3
_MOST_RAISED = 1.0  # in the logarithm, by the model's uncertainty alone
_OF_MEASURED_ROWS = ("validation_error_", "gross_errors_", "gross_rows_", "falls_", "surprises_")


def mean_above(means: Floats, deviations: Floats, bounds: Floats) -> Floats:
    """The mean of a normal value that is known to be above its bound."""
    scores = (bounds - means) / deviations
    hazards = np.exp(-(scores**2) / 2 - log_ndtr(-scores)) / np.sqrt(2 * np.pi)
    return np.asarray(np.maximum(means + deviations * hazards, bounds))


def fit_with_bounds(
    fit: Fit, frame: pd.DataFrame, values: Floats, deviations: Floats, bounds: Floats
) -> Learner:
    """`frame` has the rows of `values`, and then those of `bounds`.

    As in Schmee and Hahn's method, each stopped run gets the value that a first fit expects of it, given its
    bound. The figures on the learner's error stay those of that first fit.
    """
    first = fit(frame[: len(values)], values, deviations)
    if not len(near := np.flatnonzero(bounds <= _FURTHEST * values.max())) or not has_relative_error(values):
        return first
    stopped = frame.iloc[len(values) + near]
    predicted, interval = first.predict_with_interval(stopped)
    predicted = np.maximum(predicted, values.min())
    widths = np.log(interval[1] / np.maximum(interval[0], 1e-300)) if interval else np.zeros(len(near))
    spreads = np.clip(widths / (2 * INTERVAL_Z), 1e-3, _MOST_RAISED)
    filled = np.exp(mean_above(np.log(predicted), spreads, np.log(bounds[near])))
    second = fit(
        pd.concat([frame[: len(values)], stopped]),
        np.concatenate([values, filled]),
        np.concatenate([deviations, np.zeros(len(near))]),
    )
    for name in vars(first).keys() & _OF_MEASURED_ROWS:
        setattr(second, name, getattr(first, name))
    return second
