"""A few configurations that are many times slower than all the others.

A smooth model blurs such a cliff, and a fast configuration that it takes for a slow one has a relative error
of thousands of percent, while the opposite mistake costs at most a hundred. So a configuration counts as
slow only if it shares all that the slow rows of a region have in common.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from perfcamp.learners.errors import Floats, Indices
from perfcamp.learners.regions import Bound, Marks, Region, find_regions, inside

_LEAST_FACTOR = 8
_MOST_SHARE = 0.35
_CHANCE, _CHANCE_OF_ONE_OPTION = 0.01, 0.2
_MANY_VALUES = 8
_MOST_ALONE = 30  # slow rows in no region, that are remembered as such
_MOST_ROWS = 5000  # with more, the edge is well enough known


@dataclass(frozen=True)
class Cliff:
    """The regions in which a metric is many times its usual value, and by how much."""

    height: float  # in the metric's logarithm
    regions: list[Region]
    missed: int  # the slow rows that it would take for fast ones if it had not been told of them

    @classmethod
    def find(cls, features: Floats, levels: Floats) -> "tuple[Cliff, Marks] | None":
        """The cliff, if there is one, and which rows are above it."""
        ordered = np.sort(levels)[-int(_MOST_SHARE * len(levels)) - 1 :]
        gaps = np.diff(ordered)
        if len(levels) > _MOST_ROWS or not (wide := gaps >= np.log(_LEAST_FACTOR)).any():
            return None
        slow = levels > ordered[wide.argmax()]
        plain = find_regions(features, slow, _CHANCE_OF_ONE_OPTION)
        if len(plain) == 1 == len(plain[0]) and (inside(plain[0], features) == slow).all():
            return None  # the effect of one option, which a process learns as well as any other
        regions, missed, alone = [], slow.copy(), slow.copy()
        for region in find_regions(features, slow, _CHANCE):
            members = np.flatnonzero(inside(region, features))
            regions.append(_tightened(region, features, members))
            alone[members] = False
            missed[members] &= _on_the_edge(features, members)
        regions += [_tightened([], features, np.array([row])) for row in np.flatnonzero(alone)[:_MOST_ALONE]]
        height = float(np.median(levels[slow]) - np.median(levels[~slow]))
        return cls(height, regions, int(missed.sum())), slow

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> "Cliff":
        regions = [[Bound(*bound) for bound in region] for region in data["regions"]]
        return cls(data["height"], regions, data["missed"])

    def above(self, features: Floats) -> Marks:
        found = np.zeros(len(features), dtype=bool)
        for region in self.regions:
            found |= inside(region, features)
        return found


def _tightened(region: Region, features: Floats, members: Indices) -> Region:
    own, bounds = np.sort(features[members], axis=0), list(region)
    for is_lower, ends in ((True, own[0]), (False, own[-1])):
        decisive = np.flatnonzero(_keeps_out(features, own, ends, is_lower))
        bounds += [Bound(int(feature), is_lower, float(ends[feature])) for feature in decisive]
    return bounds


def _on_the_edge(features: Floats, members: Indices) -> Marks:
    """The members that the region would not hold if it were tightened to the others."""
    if len(members) < 2:
        return np.ones(len(members), dtype=bool)
    own, edge = np.sort(features[members], axis=0), np.zeros(len(members), dtype=bool)
    for is_lower, ends in ((True, own[1]), (False, own[-2])):
        beyond = features[members] < ends if is_lower else features[members] > ends
        edge |= (beyond & _keeps_out(features, own, ends, is_lower)).any(axis=1)
    return edge


def _keeps_out(features: Floats, own: Floats, ends: Floats, is_lower: bool) -> Marks:
    """For each feature, whether that end is worth a bound. `own` are the members' values, sorted."""
    # The members never quite reach the ends of a number with many values, even if it plays no part.
    slack = np.where(1 + (np.diff(own, axis=0) > 0).sum(axis=0) >= _MANY_VALUES, 3 / len(own), 0)
    return np.asarray((features < ends if is_lower else features > ends).mean(axis=0) > slack)
