"""A configuration's typical value and its uncertainty, from runs that were made at different times.

The typical value is the geometric mean of the runs. A median would flip on a machine with two speeds.
"""

import math
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

# A normal value's deviation, over its mean distance from the mean.
DEVIATIONS_PER_ERROR = math.sqrt(math.pi / 2)

_LEAST_TOLERANCE = 0.1
_TOLERANCE = 2.2  # times the 80th percentile of the gaps between runs. For normal noise, four deviations.


@dataclass(frozen=True)
class RunNoise:
    """How much one run of a configuration differs from another, over a whole campaign."""

    error: float = 0.0  # the mean relative distance of a single run from the typical value, without outliers
    tolerance: float = math.inf  # a run that is further from the others than this is an outlier
    configurations: int = 0  # that have been repeated

    @classmethod
    def of(cls, configurations: Iterable[Sequence[float]]) -> "RunNoise":
        """From each configuration's runs, in the order made. Each configuration counts the same."""
        if not (repeated := [runs for runs in configurations if len(runs) > 1]):
            return cls()
        gaps = sorted(gap(*pair) for runs in repeated for pair in pairwise(runs))
        tolerance = max(_TOLERANCE * gaps[round(0.8 * (len(gaps) - 1))], _LEAST_TOLERANCE)
        screen = cls(tolerance=tolerance)
        kept = [screen.inliers(runs) for runs in repeated if not screen.is_split(runs)]
        return cls(_error(kept or repeated), tolerance, len(repeated))

    def inliers(self, runs: Sequence[float]) -> list[float]:
        """All of them, unless most agree and the rest are far from those."""
        middle = statistics.median(runs)
        near = [run for run in runs if gap(run, middle) <= self.tolerance]
        return near if len(near) > len(runs) / 2 and len(runs) > 2 else list(runs)

    def is_split(self, runs: Sequence[float]) -> bool:
        """Whether there are two runs, so far apart that a third must decide."""
        return len(runs) == 2 and gap(*runs) > self.tolerance

    def typical(self, runs: Sequence[float]) -> float:
        kept = self.inliers(runs)
        if min(kept) == max(kept):
            return kept[0]  # exactly, and an integer stays one
        return statistics.geometric_mean(kept) if min(kept) > 0 else statistics.fmean(kept)

    def own_error(self, runs: Sequence[float]) -> float:
        """The expected distance of `typical` from the truth, in the metric's unit, by these runs alone.

        It is 0 for a single run, which shows nothing of it.
        """
        if len(kept := self.inliers(runs)) < 2:
            return 0.0
        return statistics.fmean(abs(a - b) for a, b in pairwise(kept)) / math.sqrt(2 * len(kept))

    def deviation(self, runs: Sequence[float]) -> float:
        """The standard deviation of `typical`, as a share of it, by the campaign's noise."""
        pooled = DEVIATIONS_PER_ERROR * self.error / math.sqrt(len(self.inliers(runs)))
        return gap(*runs) / 2 if self.is_split(runs) else pooled


def noise_before_and_after(
    raw: Sequence[Sequence[float]], corrected: Sequence[Sequence[float]]
) -> tuple[float, float]:
    """The `error` of the same runs without a correction and with it. Outliers are judged with it."""
    noise, kept = RunNoise.of(corrected), []
    for before, after in zip(raw, corrected, strict=True):
        if len(after) > 1 and not noise.is_split(after):
            inliers = set(noise.inliers(after))
            kept.append([value for value, other in zip(before, after, strict=True) if other in inliers])
    return _error(kept) if kept else noise.error, noise.error


def _error(configurations: Sequence[Sequence[float]]) -> float:
    gaps = (statistics.fmean(gap(*pair) for pair in pairwise(runs)) for runs in configurations)
    return statistics.fmean(gaps) / math.sqrt(2)


def gap(first: float, other: float) -> float:
    """The relative distance between two runs."""
    if min(first, other) > 0:
        return abs(math.log(first / other))
    return abs(first - other) / (max(abs(first), abs(other)) or 1)
