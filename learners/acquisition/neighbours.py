"""Configurations near the best so far."""

import math
import random
from collections.abc import Iterable, Iterator, Sequence

from perfcamp.inventory.spaces.options import Configuration, Option
from perfcamp.inventory.spaces.space import Space
from perfcamp.learners.search.changes import mixed

_FINEST = 1000  # steps along a continuous or logarithmic scale


def neighbours(
    space: Space, leaders: Sequence[Configuration], others: Iterable[Configuration], rng: random.Random
) -> Iterator[Configuration]:
    """Valid configurations that are a leader with a few values of another, or with a number moved a little.

    In a large space, uniform draws would hardly ever come near the best.
    """
    names = list(space.options)
    for other in others:
        values = dict(rng.choice(leaders))
        differing = [name for name in names if values[name] != other[name]]
        for name in rng.sample(differing, min(len(differing), 1 + int(rng.expovariate(0.4)))):
            option = space.options[name]
            here, there = option.position(values[name]), option.position(other[name])
            if option.kind == "number" and here is not None and there is not None and rng.random() < 0.5:
                values[name] = option.values[_towards(option, here, there, rng)]
            else:
                values[name] = other[name]
        if space.rows is not None:
            if space.fits_rows(space.key(values)):
                yield values
        elif found := mixed(space, values, other, ()):
            yield found


def _towards(option: Option, here: int, there: int, rng: random.Random) -> int:
    """Short and long steps are about equally likely."""
    direction = 1 if there > here else -1
    if here == there:  # two continuous values within one step
        return here
    if not option.is_scaled:
        return here + direction * round(math.pow(abs(there - here), rng.random()))
    start = option.share(here)
    step = max(abs(option.share(there) - start) * _FINEST, 1) ** rng.random() / _FINEST
    place = option.at(min(max(start + direction * step, 0), 1))
    return here + direction if place == here else place
