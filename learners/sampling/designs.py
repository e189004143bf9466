"""The standard experimental designs, as points in the unit cube with an axis for each numeric option."""

import math
import random
from collections.abc import Iterator
from itertools import combinations, product

from perfcamp.learners.sampling.names import PLACKETT_BURMAN

Point = tuple[float, ...]


def central_composite(axes: int) -> Iterator[Point]:
    """Inscribed: the star points are on the faces, and the corners equally far from the centre."""
    yield _centre(axes)
    for axis, end in product(range(axes), (0.0, 1.0)):
        yield _centre(axes, {axis: end})
    reach = 0.5 / math.sqrt(axes)
    yield from product((0.5 - reach, 0.5 + reach), repeat=axes)


def box_behnken(axes: int) -> Iterator[Point]:
    """The centre, and the four extremes of each pair of axes."""
    yield _centre(axes)
    for some in combinations(range(axes), min(axes, 2)):
        for ends in product((0.0, 1.0), repeat=len(some)):
            yield _centre(axes, dict(zip(some, ends, strict=True)))


def plackett_burman(axes: int, runs: int, levels: int) -> Iterator[Point]:
    """The seed shifted to the right by each amount, and a row of minimal values."""
    weights = PLACKETT_BURMAN[runs, levels]
    seed = [0] * (len(weights) - 1) + [1]
    while len(seed) < runs - 1:
        seed.append(sum(weight * seed[-back] for back, weight in enumerate(weights, 1)) % levels)
    for shift in range(runs - 1):
        yield tuple(seed[axis - shift] / (levels - 1) for axis in range(axes))
    yield (0.0,) * axes


def latin_hypercube(axes: int, size: int, rng: random.Random) -> Iterator[Point]:
    """Each axis is cut into `size` strata, and each stratum has one point."""
    columns = [[(stratum + 0.5) / size for stratum in rng.sample(range(size), size)] for _ in range(axes)]
    return zip(*columns, strict=True)


def _centre(axes: int, moved: dict[int, float] | None = None) -> Point:
    return tuple((moved or {}).get(axis, 0.5) for axis in range(axes))
