"""Whether one configuration has changed, from its own pairs.

A configuration gets 2 to 96 pairs. Confirming a change takes at least eight, and a confidence that grows with
the number of configurations that are judged.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from perfcamp.learners.changes.alignment import Alignment, align
from perfcamp.learners.changes.differences import Mean

FEWEST_PAIRS, BORDERLINE_PAIRS, MOST_PAIRS = 8, 24, 96  # that confirm a change
LEAST_TO_CLEAR = 2  # pairs, so that each version has run first

_FALSE_ALARMS = 0.002  # of one look at all configurations, if none has changed by over half the threshold
_LOOKS = (*range(LEAST_TO_CLEAR, 24), *range(24, MOST_PAIRS, 4))  # the pairs at which one may be cleared
_CLEARING = 0.99  # the confidence of one look. Over all looks, it comes to 95%.
_POOLED_FREEDOM = 8  # the most that other configurations' noise counts for
_TRIMMED = 0.2  # of the differences, at each end
_LEAST_TO_ALIGN = 4  # pairs
_ROUGH = 0.25  # the margin of a mean, in thresholds, from which runs are aligned
_NARROWER = 0.8  # of an alignment's interval over the mean's, from which it is preferred

Estimate = Mean | Alignment


class Pairs(NamedTuple):
    """One configuration's pairs, in the order made. All is positive for the worse."""

    differences: Sequence[float]
    # The logarithms of its runs as they were measured, if those have any.
    old: tuple[float, ...] = ()
    new: tuple[float, ...] = ()

    def first(self, count: int) -> "Pairs":
        return Pairs(self.differences[:count], self.old[:count], self.new[:count])


@dataclass(frozen=True)
class SingleTest:
    """Student's test, on a trimmed mean. A few pairs show their noise badly, so that of others counts too."""

    threshold: float
    variance: float = 0.0  # of a difference within a configuration, pooled over all
    freedom: float = 0.0
    tests: int = 1  # that the comparison makes, and that share the chance of a false alarm

    @classmethod
    def among(cls, groups: Iterable[Sequence[float]], threshold: float, tests: int) -> "SingleTest":
        """`groups` has the differences of each configuration."""
        repeated = [group for group in groups if len(group) > 1]
        if len(repeated) < 2:
            return cls(threshold, tests=tests)
        variances = [float(np.var(group, ddof=1)) for group in repeated]
        return cls(threshold, float(np.mean(variances)), min(_POOLED_FREEDOM, len(repeated) - 1), tests)

    def estimate(self, pairs: Pairs) -> Estimate:
        """The mean difference, or the alignment of the runs if that agrees with it and is more precise."""
        mean = self._mean(pairs.differences)
        if len(pairs.old) < _LEAST_TO_ALIGN or mean.margin() <= _ROUGH * self.threshold:
            return mean
        if not (aligned := align(pairs.old, pairs.new)):
            return mean
        is_narrower = aligned.upper(0.99) - aligned.lower(0.99) < _NARROWER * 2 * mean.margin(0.98)
        return aligned if is_narrower and abs(aligned.value - mean.value) <= mean.margin(0.99) else mean

    def is_cleared(self, pairs: Pairs) -> bool:
        """Whether a change by the threshold was ruled out at some look, and all pairs together agree."""
        # Without other configurations to show the noise, a few pairs may all have been in one quiet spell.
        size, least = len(pairs.differences), max(LEAST_TO_CLEAR, FEWEST_PAIRS - 2 * self.freedom)
        if size < least or self.estimate(pairs).upper(0.95) >= self.threshold:
            return False
        sizes = {size, *(earlier for earlier in _LOOKS if least <= earlier < size)}
        earlier = (self.estimate(pairs.first(count)) for count in sorted(sizes, reverse=True))
        return any(estimate.upper(_CLEARING) < self.threshold for estimate in earlier)

    def is_confirmed(self, estimate: Estimate, sign: int, threshold: float) -> bool:
        """`sign` is 1 for a change for the worse, and -1 for a gain, which has its own threshold."""

        def least(confidence: float) -> float:
            return estimate.lower(confidence) if sign > 0 else -estimate.upper(confidence)

        if estimate.size < FEWEST_PAIRS or sign * estimate.value < threshold:
            return False
        is_clear = least(0.975) >= threshold or estimate.size >= BORDERLINE_PAIRS
        return is_clear and least(1 - _FALSE_ALARMS / self.tests) >= threshold / 2

    def _mean(self, differences: Sequence[float]) -> Mean:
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
