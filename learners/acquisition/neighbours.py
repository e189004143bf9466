"""Configurations near the best so far."""

import random
from collections.abc import Iterable, Iterator, Sequence

from inventory.spaces.options import Configuration
from inventory.spaces.space import Space
from learners.search.changes import mixed


def neighbours(
    space: Space, leaders: Sequence[Configuration], others: Iterable[Configuration], rng: random.Random
) -> Iterator[Configuration]:
    """Valid configurations that are a leader with a few values of another, or with a number moved a little.

    In a large space, uniform draws would hardly ever come near the best.
    """
    names = list(space.options)
    rows = None if space.rows is None else set(space.rows)
    for other in others:
        values = dict(rng.choice(leaders))
        differing = [name for name in names if values[name] != other[name]]
        for name in rng.sample(differing, min(len(differing), 1 + int(rng.expovariate(0.4)))):
            option = space.options[name]
            here, there = option.position(values[name]), option.position(other[name])
            if option.kind == "number" and here is not None and there is not None and rng.random() < 0.5:
                step = round(abs(there - here) ** rng.random())
                values[name] = option.values[here + (step if there > here else -step)]
            else:
                values[name] = other[name]
        if rows is not None:
            yield from [values] if space.key(values) in rows else []
            continue
        if found := mixed(space, values, other, ()):
            yield found
