"""Whether one configuration has changed, from its own pairs."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from perfcamp.learners.changes.differences import Mean

FEWEST_PAIRS, BORDERLINE_PAIRS, MOST_PAIRS = 8, 24, 96  # that confirm a change
LEAST_TO_CLEAR = 2  # pairs, so that each version has run first

_FALSE_ALARMS = 0.005  # of a whole comparison, if nothing has changed by over half the threshold
_CLEARING = 0.99  # the confidence of one look. Over all looks, it comes to 95%.
_POOLED_FREEDOM = 8  # the most that other configurations' noise counts for
_TRIMMED = 0.2  # of the differences, at each end


@dataclass(frozen=True)
class SingleTest:
    """Student's test, on a trimmed mean. A few pairs show their noise badly, so that of others counts too."""

    variance: float = 0.0  # of a difference within a configuration, pooled over all
    freedom: float = 0.0
    tests: int = 1  # that the comparison makes, and that share the chance of a false alarm

    @classmethod
    def among(cls, groups: Iterable[Sequence[float]], tests: int) -> "SingleTest":
        """`groups` has the differences of each configuration."""
        repeated = [group for group in groups if len(group) > 1]
        if len(repeated) < 2:
            return cls(tests=tests)
        variances = [float(np.var(group, ddof=1)) for group in repeated]
        return cls(float(np.mean(variances)), min(_POOLED_FREEDOM, len(repeated) - 1), tests)

    def mean(self, differences: Sequence[float]) -> Mean:
        size, ordered = len(differences), sorted(differences)
        cut = int(_TRIMMED * size)
        kept = ordered[cut : size - cut]
        value, own = sum(kept) / len(kept), len(kept) - 1
        if not own + self.freedom:
            return Mean(value, math.inf, size)
        winsorized = [kept[0]] * cut + kept + [kept[-1]] * cut
        centre = sum(winsorized) / size
        variance = sum((other - centre) ** 2 for other in winsorized) * size / max(len(kept) * own, 1)
        pooled = (own * variance + self.freedom * self.variance) / (own + self.freedom)
        return Mean(value, math.sqrt(max(variance, pooled) / size), size, own + self.freedom)

    def is_cleared(self, differences: Sequence[float], threshold: float) -> bool:
        """Whether a change by the threshold was ruled out at some point, and has not come to be likely."""
        if len(differences) < LEAST_TO_CLEAR or self.mean(differences).value >= threshold:
            return False
        means = (self.mean(differences[:size]) for size in range(len(differences), LEAST_TO_CLEAR - 1, -1))
        return any(mean.value + _bound(mean, _CLEARING) < threshold for mean in means)

    def is_confirmed(self, mean: Mean, threshold: float) -> bool:
        if mean.size < FEWEST_PAIRS or mean.value < threshold:
            return False
        is_clear = mean.value - mean.margin() >= threshold or mean.size >= BORDERLINE_PAIRS
        return is_clear and mean.value - _bound(mean, 1 - _FALSE_ALARMS / self.tests / 4) >= threshold / 2


def _bound(mean: Mean, confidence: float) -> float:
    """How far a one-sided bound is from the mean."""
    return float(stdtrit(mean.freedom or 1, confidence)) * mean.error
