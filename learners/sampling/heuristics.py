"""Option-wise, negative option-wise and pair-wise sampling (Grebhahn et al., section 3.1)."""

from collections import deque
from collections.abc import Iterator
from itertools import combinations

from perfcamp.inventory.spaces.options import Configuration
from perfcamp.learners.sampling.features import Features

_Pair = tuple[int, ...]
_On = frozenset[int]


def option_wise(features: Features, negative: bool = False) -> Iterator[Configuration]:
    """A minimal configuration, and for each feature off in it the nearest one with that feature on.

    The negative form starts from a maximal configuration, and turns every feature the other way.
    """
    solver = features.solver
    solver.closest([], features.literals if negative else features.exactly())
    base = features.on()
    yield features.found()
    soft = features.exactly(base)
    nearest: dict[int, int] = {}  # the distance of the nearest one so far that turns each feature
    for literal, preferred in zip(features.literals, soft, strict=True):
        if literal in base and not negative:
            continue
        solver.closest([-preferred], soft)
        turned = features.on() ^ base
        if nearest.get(literal) != len(turned):
            for feature in turned:
                nearest[feature] = min(nearest.get(feature, len(turned)), len(turned))
            yield features.found()


def pair_wise(features: Features) -> Iterator[Configuration]:
    """For each pair of features that can be on together, a minimal configuration of its own."""
    matching, any_pair = _Matching(features), False
    for pair in combinations(features.literals, 2):
        if (configuration := matching.add(pair)) is not None:
            any_pair = True
            yield configuration
    if not any_pair:  # as with a single choice
        yield from option_wise(features)


class _Matching:
    """A maximum matching of pairs to their minimal configurations, grown along augmenting paths."""

    def __init__(self, features: Features) -> None:
        self._features, self._solver = features, features.solver
        self._soft = features.exactly()
        self._unused = self._solver.circuit.variable()  # assumed to keep clear of configurations in use
        self._owners: dict[_On, _Pair] = {}
        self._used_up: dict[_Pair, list[_On]] = {}  # all of its minimal configurations are in use
        self._unmatchable: set[_Pair] = set()

    def add(self, pair: _Pair) -> Configuration | None:
        """The one configuration that joins the sample, if any. An earlier pair may move to it."""
        came_from: dict[_Pair, tuple[_Pair, _On] | None] = {pair: None}
        queue = deque([pair])
        while queue:
            current = queue.popleft()
            if current not in self._used_up and self._find_unused(current):
                on = self._features.on()
                differs = [-literal for literal in self._features.exactly(on)]
                self._solver.circuit.require([-self._unused, *differs])
                step: tuple[_Pair, _On] | None = (current, on)
                while step:
                    self._owners[step[1]] = step[0]
                    step = came_from[step[0]]
                return self._features.found()
            for on in self._used_up[current]:
                if (owner := self._owners[on]) not in came_from and owner not in self._unmatchable:
                    came_from[owner] = (current, on)
                    queue.append(owner)
        self._unmatchable.update(came_from)
        return None

    def _find_unused(self, pair: _Pair) -> bool:
        minimal = self._solver.closest(pair, self._soft) if self._solver.solve(pair) else None
        if minimal is not None and self._solver.solve([self._unused, *minimal]):
            return True
        size = -1 if minimal is None else len(self._features.on())
        self._used_up[pair] = [on for on in self._owners if len(on) == size and on.issuperset(pair)]
        return False
