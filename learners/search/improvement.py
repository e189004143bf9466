"""How much a candidate can be expected to improve on the best so far, in one cost or in several.

With several, that is the expected hypervolume improvement. With one, it is the usual expected improvement.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import log_ndtr, ndtr

from perfcamp.learners.errors import Floats, Indices
from perfcamp.learners.spacing import spread

_MOST_POINTS = {1: 1, 2: 200, 3: 40}  # of a front, by its costs, since the boxes grow with a power of them
_MOST_POINTS_OTHERWISE = 15
_CHUNK = 2000  # candidates


def pareto_front(costs: Floats) -> Indices:
    """The rows that no other beats or equals in every cost, in the order of the first."""
    # The row with the least sum of ranks is on the front, and beats many.
    ranks = sum(np.unique(column, return_inverse=True)[1] for column in costs.T)
    left, front = np.argsort(ranks, kind="stable"), []
    while len(left):
        front.append(left[0])
        left = left[(costs[left] < costs[left[0]]).any(axis=1)]
    rows = np.array(front, dtype=np.intp)
    return rows[np.lexsort(costs[rows].T[::-1])]


@dataclass(frozen=True)
class NonDominatedRegion:
    """The costs that no known point beats in every respect, as boxes that do not overlap."""

    lows: Floats  # a row for each box
    highs: Floats

    @classmethod
    def beyond(cls, costs: Floats, reference: Floats) -> "NonDominatedRegion":
        """Costs above the reference are worth nothing."""
        region = cls(np.full((1, len(reference)), -np.inf), reference[None])
        for row in spread(pareto_front(costs), _MOST_POINTS.get(len(reference), _MOST_POINTS_OTHERWISE)):
            region = region.without(costs[row])
        return region

    def without(self, point: Floats) -> "NonDominatedRegion":
        """What is left once this point is known."""
        is_hit = (point < self.highs).all(axis=1)
        lows, highs, rest = [self.lows[~is_hit]], [self.highs[~is_hit]], self.lows[is_hit]
        for cost, value in enumerate(point):
            has_part = rest[:, cost] < value
            lows.append(rest[has_part])
            highs.append(self.highs[is_hit][has_part])
            highs[-1][:, cost] = value
            rest[:, cost] = np.maximum(rest[:, cost], value)
        return NonDominatedRegion(np.vstack(lows), np.vstack(highs))

    def log_improvements(self, means: Floats, deviations: Floats) -> Floats:
        """Expected improvements under independent normal costs. As logarithms, tiny ones keep an order."""
        if means.shape[1] == 1:
            return _log_gain(self.highs[0, 0] - means[:, 0], deviations[:, 0])
        volumes = self._summed(lambda gaps, spreads: np.exp(_log_gain(gaps, spreads)), means, deviations)
        return np.log(np.maximum(volumes, 1e-300))

    def chances(self, means: Floats, deviations: Floats) -> Floats:
        """The chance that each candidate is inside the region."""
        return self._summed(lambda gaps, spreads: ndtr(gaps / spreads), means, deviations)

    def _summed(self, integral: Callable[[Floats, Floats], Floats], means: Floats, spreads: Floats) -> Floats:
        sums = []
        for rows in np.split(np.arange(len(means)), range(_CHUNK, len(means), _CHUNK)):
            products = np.ones((len(rows), len(self.lows)))
            for cost in range(means.shape[1]):
                edges, places = np.unique([self.lows[:, cost], self.highs[:, cost]], return_inverse=True)
                below = np.zeros((len(rows), len(edges)))  # the first edge is minus infinity
                below[:, 1:] = integral(edges[1:] - means[rows, cost, None], spreads[rows, cost, None])
                low, high = places.reshape(2, -1)
                products *= np.maximum(below[:, high] - below[:, low], 0)
            sums.append(products.sum(axis=1))
        return np.concatenate(sums)


def _log_gain(gains: Floats, deviations: Floats) -> Floats:
    """The logarithm of the mean of a normal gain's positive part."""
    scores = gains / deviations
    near = np.maximum(scores, -5)
    plain = np.log(near * ndtr(near) + np.exp(-(near**2) / 2) / np.sqrt(2 * np.pi))
    return np.asarray(np.log(deviations) + plain + log_ndtr(np.minimum(scores, -5)) - log_ndtr(-5))
