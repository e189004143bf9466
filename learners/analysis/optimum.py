"""Finding the configurations of lowest cost, by listing a small space or climbing in a large one.

A climb starts from uniform draws and the measured configurations, and keeps changing a few options of the
best so far. Among hundreds of options such changes seldom hit those that matter, so it first tries each
single change, and then those that gain together. It may miss the optimum.
"""

import random
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from operator import itemgetter

import numpy as np

from perfcamp.inventory.spaces.options import Configuration, Option, Value
from perfcamp.inventory.spaces.space import Key
from perfcamp.learners.acquisition.neighbours import neighbours
from perfcamp.learners.analysis.domain import Domain
from perfcamp.learners.errors import Floats, Indices
from perfcamp.learners.progress import steps
from perfcamp.learners.search.improvement import pareto_front
from perfcamp.learners.spacing import spread

# A row for each configuration: its costs, and last how far it is from being allowed, which is 0 if it is.
Objective = Callable[[Sequence[Configuration]], Floats]

_LEADERS, _PATIENCE, _ROUNDS = 12, 3, 40
_WIDE, _SWEEPS, _SWEPT_VALUES, _COMBINATIONS = 100, 4, 4, 60  # the first are options
_EFFORT_CELLS = 4_000_000  # configurations times options, to bound the time
_NEAR = 0.02  # of a continuous option's range
_BATCH_CELLS, _KEPT_CELLS = 1_000_000, 4_000_000  # configurations times options, to bound the memory


@dataclass(frozen=True)
class Optimum:
    """The configurations of lowest cost that were found, and how thorough the search was."""

    configurations: list[Configuration]  # the cheapest first. With several costs, those that none dominates.
    looked_at: int
    is_exhaustive: bool
    front_size: int = 0  # with several costs. `configurations` are spread along a front that is larger.


def cheapest(domain: Domain, objective: Objective, known: Iterable[Key], count: int, effort: int) -> Optimum:
    """The `count` cheapest configurations. The `known` ones are candidates without being checked.

    A space of up to `effort` is listed, and a larger one gets about that many tries.
    """
    space, rng = domain.space, random.Random(0)
    seen: dict[Key, Floats] = {}
    batch, kept = (
        max(cells // max(len(space.options), 1), 2 * count) for cells in (_BATCH_CELLS, _KEPT_CELLS)
    )
    looked_at = 0

    def look(configurations: Iterable[Configuration], is_known: bool = False) -> None:
        nonlocal looked_at
        stream = iter(configurations)
        while some := list(islice(stream, batch)):
            some = some if is_known else domain.admitted(some)
            new = {key: candidate for candidate in some if (key := space.key(candidate)) not in seen}
            seen.update(zip(new, objective(list(new.values())), strict=True) if new else ())
            looked_at += len(new)

    def ranked() -> list[Key]:
        keys = list(seen)
        return [keys[place] for place in _order(np.array(list(seen.values())))] if keys else []

    look(map(space.configuration, known), is_known=True)
    is_exhaustive = (listed := domain.listed(effort)) is not None
    if listed is not None:
        look(listed)
    else:
        is_wide = len(space.options) > _WIDE
        effort = min(effort, max(_EFFORT_CELLS // len(space.options), 4 * count))
        donors = list(map(space.key, islice(domain.population.fresh(rng), effort // 10)))
        look(map(space.configuration, donors))
        if domain.is_tabular:
            donors += islice(seen, len(donors))
        limit = looked_at + effort
        for _ in steps(range(_SWEEPS if is_wide and seen else 0), "sweep"):
            leader = space.configuration(ranked()[0])
            look(map(itemgetter(1), singles := list(_single_changes(domain, leader))))
            look(_combined(domain, leader, singles, seen))
            if ranked()[0] == space.key(leader):
                break
        leaders, stale = ranked()[:_LEADERS], 0
        for _ in steps(range(_ROUNDS), "round"):
            if not leaders or stale >= _PATIENCE or looked_at >= limit:
                break
            others = rng.choices(donors, k=effort // _ROUNDS) + rng.choices(leaders, k=effort // _ROUNDS // 4)
            best = list(map(space.configuration, leaders))
            look(neighbours(space, best, map(space.configuration, others), rng))
            order = ranked()
            stale, leaders = stale + 1 if order[:_LEADERS] == leaders else 0, order[:_LEADERS]
            for key in order[kept:]:
                del seen[key]
    allowed = [key for key in ranked() if not seen[key][-1]]
    front: Sequence[int] | Indices = ()
    if allowed and len(seen[allowed[0]]) > 2:
        front = pareto_front(np.array([seen[key][:-1] for key in allowed]))
        allowed = [allowed[place] for place in spread(front, count)]
    elif any(option.is_continuous for option in space.options.values()):
        allowed = _distinct(list(space.options.values()), allowed, count)
    return Optimum(list(map(space.configuration, allowed[:count])), looked_at, is_exhaustive, len(front))


def _single_changes(domain: Domain, leader: Configuration) -> Iterator[tuple[Configuration, Configuration]]:
    """Each change of one option, and what it makes of the leader."""
    spare, shown = _spare(domain), domain.choices.folded(leader)
    for name, option in domain.choices.options.items():
        for value in option.some_values(_SWEPT_VALUES) if shown.get(name) is not None else ():
            if value != shown[name] and (moved := domain.changed(leader, {name: value}, spare)):
                yield {name: value}, moved


def _combined(
    domain: Domain,
    leader: Configuration,
    singles: Sequence[tuple[Configuration, Configuration]],
    costs: Mapping[Key, Floats],
) -> Iterator[Configuration]:
    """The leader with ever more of the changes that gain in the first cost, from the largest gain on."""
    key_of, spare = domain.space.key, _spare(domain)
    own, gaining = costs[key_of(leader)], []
    for change, moved in singles:
        if (cost := costs.get(key_of(moved))) is not None and (cost[-1], cost[0]) < (own[-1], own[0]):
            gaining.append(((cost[-1], cost[0]), change))
    changed: set[str] = set()
    stops = set(np.geomspace(1, len(gaining) or 1, _COMBINATIONS).round().tolist())
    for number, (_, change) in enumerate(sorted(gaining, key=itemgetter(0)), 1):
        if changed.isdisjoint(change):
            leader = domain.changed(leader, change, spare) or leader
            changed.update(change)
        if number in stops:
            yield leader


def _spare(domain: Domain) -> Configuration:
    return {name: option.default_or_first for name, option in domain.space.options.items()}


def _distinct(options: Sequence[Option], ranked: Iterable[Key], count: int) -> list[Key]:
    """The first ones, without those that only move a continuous option of an earlier one a little."""

    def is_near(option: Option, value: Value | None, other: Value | None) -> bool:
        if not option.is_continuous or value is None or other is None:
            return value == other
        return abs((option.position(value) or 0) - (option.position(other) or 0)) < _NEAR * len(option.values)

    kept: list[Key] = []
    for key in ranked:
        if len(kept) == count:
            break
        if not any(all(map(is_near, options, key, other)) for other in kept):
            kept.append(key)
    return kept


def _order(costs: Floats) -> Indices:
    """The allowed first. With several costs, points from all along their front lead."""
    order = np.lexsort(np.roll(costs, 1, axis=1).T[::-1])
    allowed = order[costs[order, -1] == 0]
    if costs.shape[1] == 2 or not len(allowed):
        return order
    front = allowed[pareto_front(costs[allowed, :-1])]
    leading = spread(front, _LEADERS)
    return np.concatenate([leading, front[~np.isin(front, leading)], order[~np.isin(order, front)]])
