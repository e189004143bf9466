"""Finding the conditions that marked rows, such as failures, have in common and no other row meets."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from perfcamp.learners.errors import Floats

Marks = NDArray[np.bool_]

_BEAM, _MOST_BOUNDS, _MOST_REGIONS, _MOST_THRESHOLDS = 12, 7, 8, 12


class Bound(NamedTuple):
    """A lower or upper limit on one feature. A region is a list of them."""

    feature: int
    is_lower: bool
    value: float  # which is itself inside


Region = list[Bound]


def inside(region: Sequence[Bound], features: Floats) -> Marks:
    found = np.ones(len(features), dtype=bool)
    for feature, is_lower, value in region:
        found &= features[:, feature] >= value if is_lower else features[:, feature] <= value
    return found


def find_regions(features: Floats, marked: Marks, chance: float) -> list[Region]:
    """Only regions that rows marked at random would give less often than `chance`."""
    regions: list[Region] = []
    while marked.any() and not marked.all() and len(regions) < _MOST_REGIONS:
        region, significance = _best_region(features, marked)
        if significance < -math.log(chance):
            break
        regions.append(region)
        rest = ~inside(region, features)
        features, marked = features[rest], marked[rest]
    return regions


def _best_region(features: Floats, marked: Marks) -> tuple[Region, float]:
    """By beam search. With it comes minus the logarithm of its p-value among all of its length."""
    bounds = _bounds(features, marked)
    marks = [inside([bound], features) for bound in bounds]
    meets = np.array(marks, dtype=np.float32).reshape(-1, len(marked))
    total = int(marked.sum())
    # The chance that so many given rows are all marked.
    significances = np.cumsum([0, *np.log((len(marked) - np.arange(total)) / (total - np.arange(total)))])
    beam: list[tuple[int, ...]] = [()]
    best: tuple[float, tuple[int, ...]] = (0.0, ())
    for length in range(1, min(_MOST_BOUNDS, len(bounds)) + 1):
        within = np.array([meets[list(chosen)].prod(axis=0) for chosen in beam]).reshape(-1, len(marked))
        rows, hits = within @ meets.T, (within[:, marked] @ meets[:, marked].T).astype(np.intp)
        correction = math.log(math.comb(len(bounds), length))
        pure = np.where(rows == hits, significances[hits] - correction, -np.inf)
        for parent, bound in np.argwhere(pure > best[0]):
            best = max(best, (float(pure[parent, bound]), (*beam[parent], int(bound))))
        can_improve = (
            (rows > hits)
            & (rows < within.sum(axis=1)[:, None])
            & (significances[hits] - correction > best[0])
        )
        gains = np.where(
            can_improve, hits * np.log((hits + 1e-9) / (rows + 1) * len(marked) / total), -np.inf
        )
        ranked = zip(*np.unravel_index(np.argsort(-gains, axis=None)[: 4 * _BEAM], gains.shape), strict=True)
        longer = (
            tuple(sorted((*beam[parent], int(bound))))
            for parent, bound in ranked
            if can_improve[parent, bound]
        )
        if not (beam := list(dict.fromkeys(longer))[:_BEAM]):
            break
    return [bounds[place] for place in best[1]], best[0]


def _bounds(features: Floats, marked: Marks) -> list[Bound]:
    """At the marked rows' own values, so that a region is no wider than they show."""
    bounds = []
    for feature, column in enumerate(features.T):
        values = np.unique(np.quantile(column[marked], np.linspace(0, 1, _MOST_THRESHOLDS), method="nearest"))
        bounds += [Bound(feature, True, float(value)) for value in values[values > column.min()]]
        bounds += [Bound(feature, False, float(value)) for value in values[values < column.max()]]
    return bounds
