"""Errors that need no further measurement: the one that a model expects, and that of a constant."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from perfcamp.learners.errors import Floats, error_scales, has_relative_error
from perfcamp.learners.models.learner import INTERVAL_Z

_SCORES = ndtri((np.arange(20) + 0.5) / 20)[:, None] / INTERVAL_Z


def expected_error(predicted: Floats, low: Floats, high: Floats, measured: Floats) -> float:
    """Of these predictions, if the true values are spread as these intervals say."""
    if not has_relative_error(measured):
        values = (low + high) / 2 + _SCORES * (high - low) / 2
        return float(np.abs(predicted - values).mean() / error_scales(measured)[0])
    low, high = np.log(np.maximum([low, high], 1e-300))
    values = np.exp((low + high) / 2 + _SCORES * np.minimum((high - low) / 2, 5))
    return float(np.abs(predicted / values - 1).mean())


def best_constant(sample: Sequence[float]) -> tuple[float, float, float]:
    """The constant of least error on a uniform sample, that error, and about the most that it may be."""
    values = np.sort(np.array(sample, dtype=float))
    weights = np.cumsum(1 / error_scales(values))
    constant = float(values[np.searchsorted(weights, weights[-1] / 2)])
    errors = np.abs(values - constant) / error_scales(values)
    return constant, float(errors.mean()), float(errors.mean() + 2 * errors.std() / len(values) ** 0.5)
