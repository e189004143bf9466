"""The shift that best lays the runs of one version over those of the other.

A machine with two speeds gives each version two clusters of runs. Differences within pairs then scatter
widely, while the clusters show a change precisely. The likelihood of a shift is that of all runs as one
sample, each predicted by a kernel density of those before it.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.special import logsumexp

from perfcamp.learners.errors import Floats

_SHIFTS = 257
_WIDTHS = np.array([1 / 160, 1 / 64, 1 / 25, 1 / 10])  # of the kernel, over the range of the shifts
_KERNEL_TOP = 0.3676  # the density at 0 of Student's t with three degrees of freedom
_ONE_DEVIATION = 0.8413  # as a confidence
_MOST_PAIRS = 48  # the latest


@dataclass(frozen=True)
class Alignment:
    """A posterior of the shift, from a flat prior."""

    shifts: Floats
    chances: Floats
    size: int  # pairs

    @property
    def value(self) -> float:
        return self.lower(0.5)

    @property
    def error(self) -> float:
        return (self.upper(_ONE_DEVIATION) - self.lower(_ONE_DEVIATION)) / 2

    def lower(self, confidence: float) -> float:
        return _quantile(self.shifts, self.chances, 1 - confidence)

    def upper(self, confidence: float) -> float:
        return -_quantile(-self.shifts[::-1], self.chances[::-1], 1 - confidence)


@lru_cache(maxsize=8192)
def align(old: tuple[float, ...], new: tuple[float, ...]) -> Alignment | None:
    """From the logarithms of the runs of some pairs, in the order made. None if they have no noise."""
    before, after = np.array(old[-_MOST_PAIRS:]), np.array(new[-_MOST_PAIRS:])
    across = after[:, None] - before
    if (span := float(np.ptp(across))) < 1e-9:
        return None
    shifts = np.linspace(across.min() - span / 8, across.max() + span / 8, _SHIFTS)
    earlier = np.tri(len(before), k=-1)
    likelihoods = []
    for width in span * _WIDTHS:
        mutual = _kernel(across - shifts[:, None, None], width)  # by shift, new run and old run
        of_old = (_kernel(before[:, None] - before, width) * earlier).sum(1) + (mutual * earlier.T).sum(1)
        of_new = (_kernel(after[:, None] - after, width) * earlier).sum(1) + (mutual * (1 - earlier.T)).sum(2)
        # A run may also be unlike all before it, with the weight of one run.
        likelihoods.append(np.log(of_old + 1 / span).sum(1) + np.log(of_new + 1 / span).sum(1))
    scores = logsumexp(likelihoods, axis=0)
    return Alignment(shifts, np.exp(scores - logsumexp(scores)), len(old))


def _kernel(distances: Floats, width: float) -> Floats:
    inverse = 1 / (1 + distances * distances / (3 * width * width))
    return _KERNEL_TOP / width * inverse * inverse


def _quantile(points: Floats, chances: Floats, share: float) -> float:
    """Each point stands for the step around it."""
    step = points[1] - points[0]
    edges = np.append(points - step / 2, points[-1] + step / 2)
    return float(np.interp(share, np.append(0, np.cumsum(chances)), edges))
