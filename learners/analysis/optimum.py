"""Finding the configurations of lowest cost, by listing a small space or climbing in a large one."""

import random
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from inventory.spaces.options import Configuration
from inventory.spaces.space import Key
from learners.acquisition.neighbours import neighbours
from learners.analysis.domain import Domain
from learners.errors import Floats, Indices
from learners.spacing import spread

# A row for each configuration: its costs, and last how far it is from being allowed, which is 0 if it is.
Objective = Callable[[Sequence[Configuration]], Floats]

_LEADERS, _PATIENCE, _ROUNDS = 12, 3, 40


@dataclass(frozen=True)
class Optimum:
    """The configurations of lowest cost that were found, and how thorough the search was."""

    configurations: list[Configuration]  # the cheapest first. With several costs, those that none dominates.
    looked_at: int
    is_exhaustive: bool


def cheapest(domain: Domain, objective: Objective, known: Iterable[Key], count: int, effort: int) -> Optimum:
    """`known` are valid for sure.

    A space of up to `effort` is listed, and a larger one gets about that many tries.
    """
    space, rng = domain.space, random.Random(0)
    seen: dict[Key, Floats] = {}

    def look(configurations: Iterable[Configuration]) -> None:
        new = {key: one for one in configurations if (key := space.key(one)) not in seen}
        seen.update(zip(new, objective(list(new.values())), strict=True) if new else ())

    def ranked() -> list[Key]:
        keys = list(seen)
        return [keys[place] for place in _order(np.array(list(seen.values())))] if keys else []

    look(map(space.configuration, known))
    size = domain.population.size
    is_exhaustive = size is not None and (size <= effort or space.rows is not None)
    if is_exhaustive:
        look(domain.admitted(domain.population))
    else:
        donors = list(islice(domain.population.fresh(rng), effort // 10))
        look(domain.admitted(donors))
        donors += map(space.configuration, islice(seen, len(donors)) if domain.is_tabular else ())
        leaders, stale, limit = ranked()[:_LEADERS], 0, len(seen) + effort
        for _ in range(_ROUNDS):
            if not leaders or stale >= _PATIENCE or len(seen) >= limit:
                break
            near = list(map(space.configuration, leaders))
            others = rng.choices(donors, k=effort // _ROUNDS) + rng.choices(near, k=effort // _ROUNDS // 4)
            look(domain.admitted(neighbours(space, near, others, rng)))
            before, leaders = leaders, ranked()[:_LEADERS]
            stale = stale + 1 if leaders == before else 0
    allowed = [key for key in ranked() if not seen[key][-1]]
    if allowed and len(seen[allowed[0]]) > 2:
        front = pareto_front(np.array([seen[key][:-1] for key in allowed]))
        allowed = [allowed[place] for place in spread(front, count)]
    return Optimum(list(map(space.configuration, allowed[:count])), len(seen), is_exhaustive)


def pareto_front(costs: Floats) -> Indices:
    """The rows that no other beats or equals in every cost, in the order of the first."""
    left, front = np.lexsort(costs.T[::-1]), []
    while len(left):
        front.append(left[0])
        left = left[(costs[left] < costs[left[0]]).any(axis=1)]
    return np.array(front, dtype=np.intp)


def _order(costs: Floats) -> Indices:
    """The allowed first. With several costs, points from all along their front lead."""
    order = np.lexsort(np.roll(costs, 1, axis=1).T[::-1])
    allowed = order[costs[order, -1] == 0]
    if costs.shape[1] == 2 or not len(allowed):
        return order
    leading = allowed[spread(pareto_front(costs[allowed, :-1]), _LEADERS)]
    return np.concatenate([leading, order[~np.isin(order, leading)]])
