"""A few configurations that lie far apart, for the first round of a search."""

from collections.abc import Sequence

import numpy as np

from perfcamp.inventory.spaces.options import Configuration, Option, Value
from perfcamp.inventory.spaces.space import Key, Space

_MOST_SPREAD = 16  # beyond so many, uniform draws cover a space about as well


def far_apart(
    space: Space, pool: Sequence[Configuration], taken: Sequence[Key], count: int
) -> list[Configuration]:
    """Each is the one of the pool that is farthest from all before it, and from those `taken`."""
    if len(pool) <= count or len(taken) >= _MOST_SPREAD:
        return list(pool[:count])
    options, keys = list(space.options.values()), [*map(space.key, pool), *taken]
    places = np.array([[*map(_coordinate, options, key)] for key in keys])
    distances, picked = np.full(len(pool), np.inf), list[int]()
    new = list(range(len(pool), len(keys)))
    while len(picked) < min(count, _MOST_SPREAD):
        for row in new:
            own = np.minimum(np.abs(places[: len(pool)] - places[row]), 1).sum(axis=1)
            distances = np.minimum(distances, own)
        distances[picked] = -1
        picked += (new := [int(distances.argmax())])
    return [pool[place] for place in dict.fromkeys([*picked, *range(len(pool))])][:count]


def _coordinate(option: Option, value: Value | None) -> float:
    """Two values of a choice differ by at least 1, as do the ends of a number."""
    if (place := option.position(value)) is None:
        return -1 / max(len(option.values) - 1, 1) if option.kind == "number" else -1
    return option.share(place) if option.kind == "number" else place
