"""Sharing out the predicted difference between two configurations among the options in which they differ."""

import math
import random
from itertools import permutations

from perfcamp.inventory.spaces.options import Configuration
from perfcamp.learners.analysis.effects import Predict

_PREDICTIONS = 5000


def contributions(start: Configuration, end: Configuration, predict: Predict) -> dict[str, float]:
    """Shapley values: each option's step, averaged over the orders of making the changes.

    They sum to the whole.
    """
    differing = [name for name in start if start[name] != end[name]]
    count, rng = max(_PREDICTIONS // (len(differing) + 1), 1), random.Random(0)
    if math.factorial(len(differing)) <= count:
        orders = list(map(list, permutations(differing)))
    else:
        drawn = (rng.sample(differing, len(differing)) for _ in range(math.ceil(count / 2)))
        orders = [order for forwards in drawn for order in (forwards, forwards[::-1])]
    stages = list({frozenset(order[:done]) for order in orders for done in range(len(order) + 1)})
    predicted = predict([start | {name: end[name] for name in stage} for stage in stages])
    values = dict(zip(stages, predicted.tolist(), strict=True))
    shares = dict.fromkeys(differing, 0.0)
    for order in orders:
        for done, name in enumerate(order):
            step = values[frozenset(order[: done + 1])] - values[frozenset(order[:done])]
            shares[name] += step / len(orders)
    return dict(sorted(shares.items(), key=lambda pair: -abs(pair[1])))
