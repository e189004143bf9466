"""A few configurations that are many times slower than all the others.

A smooth model blurs such a cliff, and a fast configuration that it takes for a slow one has a relative error
of thousands of percent, while the opposite mistake costs at most a hundred. So a configuration counts as
slow only if it shares all that the slow rows of a region have in common.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from learners.errors import Floats, Indices
from learners.regions import Bound, Marks, Region, find_regions, inside

_LEAST_FACTOR = 8
_MOST_SHARE = 0.35
_CHANCE, _CHANCE_OF_ONE_OPTION = 0.01, 0.2
_ENOUGH_ROWS = 8
_MOST_LEFT_OUT = 100
_MOST_ROWS = 5000  # with more, the edge is well enough known


@dataclass(frozen=True)
class Cliff:
    height: float  # in the metric's logarithm
    regions: list[Region]
    missed: int  # the slow rows that it would take for fast ones if it had not been told of them

    @classmethod
    def find(cls, features: Floats, levels: Floats) -> "tuple[Cliff, Marks] | None":
        """With the rows that are above it."""
        ordered = np.sort(levels)[-int(_MOST_SHARE * len(levels)) - 1 :]
        gaps = np.diff(ordered)
        if len(levels) > _MOST_ROWS or not (wide := gaps >= np.log(_LEAST_FACTOR)).any():
            return None
        slow = levels > ordered[wide.argmax()]
        plain = find_regions(features, slow, _CHANCE_OF_ONE_OPTION)
        if len(plain) == 1 == len(plain[0]) and (inside(plain[0], features) == slow).all():
            return None  # the effect of one option, which a process learns as well as any other
        regions, missed = [], slow.copy()
        for region in find_regions(features, slow, _CHANCE):
            members = np.flatnonzero(inside(region, features))
            regions.append(_hugging(region, features, members))
            for member in members[:_MOST_LEFT_OUT]:
                others = _hugging(region, features, members[members != member])
                missed[member] &= not inside(others, features[[member]])[0]
            missed[members[_MOST_LEFT_OUT:]] = False
        return cls(
            float(np.median(levels[slow]) - np.median(levels[~slow])), regions, int(missed.sum())
        ), slow

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> "Cliff":
        regions = [[Bound(*bound) for bound in region] for region in data["regions"]]
        return cls(data["height"], regions, data["missed"])

    def above(self, features: Floats) -> Marks:
        found = np.zeros(len(features), dtype=bool)
        for region in self.regions:
            found |= inside(region, features)
        return found


def _hugging(region: Region, features: Floats, members: Indices) -> Region:
    bounds = list(region)
    for feature, own in enumerate(features[members].T):
        for bound in (Bound(feature, True, float(own.min())), Bound(feature, False, float(own.max()))):
            # The members never quite reach the ends of a number with many values, even if it plays no part.
            slack = 3 / len(members) if len(members) >= _ENOUGH_ROWS and len(set(own)) >= _ENOUGH_ROWS else 0
            if 1 - inside([bound], features).mean() > slack:
                bounds.append(bound)
    return bounds
