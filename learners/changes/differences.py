"""The difference within a pair of runs, the noise of such differences, and their mean."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from perfcamp.learners.errors import Floats

_QN_FACTOR = 2.22  # makes the lower quartile of all distances a normal sample's standard deviation
_MOST_FOR_NOISE = 300


def difference(old: float, new: float) -> float:
    """The logarithm of 1 + the relative change. A rise from 0 counts as +100%, and no fall as below -99%."""
    if old > 0 and new > 0:
        return math.log(new / old)
    return math.log1p(max((new - old) / (abs(old) or abs(new) or 1), -0.99))


def deviation(differences: Floats) -> float:
    """Rousseeuw and Croux's Qn. Outliers hardly raise it, and neither does a region that has changed."""
    if len(some := differences[:_MOST_FOR_NOISE]) < 2:
        return 0.0
    distances = np.abs(some[:, None] - some)[np.triu_indices(len(some), 1)]
    return _QN_FACTOR * float(np.quantile(distances, 0.25))


class Mean(NamedTuple):
    """The mean of some differences. A pair's order is random, so slow runs are as likely on either side."""

    value: float
    error: float  # its standard error
    size: int
    freedom: float | None = None  # of the error, if that is not one less than the size

    @classmethod
    def of(cls, differences: Floats | Sequence[float]) -> "Mean":
        if (size := len(differences)) < 2:
            return cls(float(np.sum(differences)), math.inf, size)
        return cls(float(np.mean(differences)), float(np.std(differences, ddof=1)) / math.sqrt(size), size)

    def lower(self, confidence: float) -> float:
        """A one-sided bound."""
        return self.value - self.margin(2 * confidence - 1)

    def upper(self, confidence: float) -> float:
        return self.value + self.margin(2 * confidence - 1)

    def margin(self, confidence: float = 0.95) -> float:
        """Half the width of Student's interval."""
        return float(stdtrit(self.freedom or max(self.size - 1, 1), (1 + confidence) / 2)) * self.error
