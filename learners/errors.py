"""The error of predictions."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]

# A relative error from which a prediction is not so much off as about something else.
GROSS_ERROR = 0.4


def has_relative_error(values: Floats) -> bool:
    return bool((values > 0).all())


def error_scales(values: Floats) -> Floats:
    """What each absolute error is divided by: the value itself, which gives the relative error.

    Where some value is zero or negative that has no meaning, and the values' mean size stands in.
    """
    if has_relative_error(values):
        return values
    return np.full(len(values), np.abs(values).mean() or 1.0)


def mean_error(values: Floats, predicted: Floats) -> float:
    return float((np.abs(values - predicted) / error_scales(values)).mean())
