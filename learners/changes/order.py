"""Taking out what a run gains or loses by being the second of its pair, as from a warm cache."""

from collections.abc import Hashable, Sequence

import numpy as np
from scipy.special import stdtrit

from perfcamp.learners.errors import Floats
from perfcamp.learners.regions import Marks

_LEAST_PAIRS = 3  # in each order
_CHANCE = 0.002  # of seeing an effect where there is none


def without_order_effect(differences: Floats, is_new_first: Marks, groups: Sequence[Hashable]) -> Floats:
    """Each group of pairs may have an effect of its own. One that is not clear is left in, as noise."""
    members: dict[Hashable, list[int]] = {}
    for place, group in enumerate(groups):
        members.setdefault(group, []).append(place)
    corrected = differences.copy()
    for places in (places for places in members.values() if len(places) >= 2 * _LEAST_PAIRS):
        orders = is_new_first[places]
        corrected[places] -= np.where(orders, 1, -1) * _effect(differences[places], orders)
    return corrected


def _effect(differences: Floats, is_new_first: Marks) -> float:
    """What a difference gains by the new version's running first."""
    first, second = differences[is_new_first], differences[~is_new_first]
    if (fewest := min(len(first), len(second))) < _LEAST_PAIRS:
        return 0.0
    error = np.sqrt(first.var(ddof=1) / len(first) + second.var(ddof=1) / len(second))
    if abs(first.mean() - second.mean()) <= stdtrit(2 * fewest - 2, 1 - _CHANCE / 2) * error:
        return 0.0
    return float(np.median(first) - np.median(second)) / 2
