"""Covering arrays: few configurations that hold every valid combination of t values."""

import random
from collections.abc import Iterator, Sequence
from itertools import combinations, permutations

import numpy as np

from perfcamp.inventory.spaces.options import Configuration
from perfcamp.inventory.spaces.solving.analysis import Level, possible
from perfcamp.inventory.spaces.solving.solver import Solver
from perfcamp.inventory.spaces.space import Space
from perfcamp.learners.sampling.names import StrategyName

_MAX_CELLS = 300_000_000


def covering_array(
    space: Space, levels: Sequence[Level], strategy: StrategyName, rng: random.Random
) -> Iterator[Configuration]:
    solver = Solver(space)
    literals = {solver.literal(*level): level for level in levels}
    can = possible(solver, literals)
    # A value that always holds is covered along with the others.
    varying = {literal: name for literal, (name, _) in literals.items() if literal in can and -literal in can}
    strength = min(strategy.numbers[0] if strategy.name == "t-wise" else 1, len(set(varying.values())))
    if len(varying) ** strength > _MAX_CELLS:
        why = f"{strategy} has too many combinations to cover in this space"
        raise strategy.error(why, "Lower the T in t-wise:T.")
    if not varying:
        solver.solve()
        return iter([solver.found()])
    return _Covering(solver, varying, strength, rng).rows()


class _Covering:
    """Builds a row at a time, always adding the value that covers most that is still uncovered."""

    def __init__(self, solver: Solver, options: dict[int, str], strength: int, rng: random.Random) -> None:
        self._solver, self._literals, self._strength = solver, list(options), strength
        self._places = {literal: place for place, literal in enumerate(options)}
        self._rng = np.random.default_rng(rng.getrandbits(64))
        owners = np.unique(list(options.values()), return_inverse=True)[1]
        self._clash = owners[:, None] == owners  # pairs that are known never to come together
        for place, literal in enumerate(options):
            excluded = [self._places[-other] for other in solver.implied(literal) if -other in self._places]
            self._clash[place, excluded] = self._clash[excluded, place] = True
        # A cell for each combination in each order. It is set until that is covered or proves invalid.
        self._open = np.ones((len(options),) * strength, dtype=bool)
        for axes in combinations(range(strength), 2):
            np.moveaxis(self._open, axes, (-2, -1))[...] &= ~self._clash

    def rows(self) -> Iterator[Configuration]:
        while (remaining := self._open.reshape(len(self._open), -1).sum(axis=1)).any():
            if seed := self._seed(int(remaining.argmax())):
                self._grow(seed, remaining / (remaining.max() + 1))
                held = [place for place, literal in enumerate(self._literals) if self._solver.holds(literal)]
                self._open[np.ix_(*[held] * self._strength)] = False
                yield self._solver.found()

    def _seed(self, first: int) -> list[int] | None:
        """A valid, uncovered combination with this value. The solver then holds a solution with it."""
        with_first = self._open[first : first + 1]
        for cell in self._rng.permutation(np.flatnonzero(with_first)):
            if not with_first.flat[cell]:
                continue
            seed = [first, *map(int, np.unravel_index(cell, with_first.shape)[1:])]
            if self._solver.solve(self._literals[place] for place in seed):
                return seed
            self._rule_out([self._places[literal] for literal in self._solver.core()])
        return None

    def _rule_out(self, places: list[int]) -> None:
        if len(places) == 2:
            self._clash[places, places[::-1]] = True
        for axes in permutations(range(self._strength), len(places)):
            np.moveaxis(self._open, axes, range(len(axes)))[tuple(places)] = False

    def _grow(self, seed: list[int], need: np.ndarray) -> None:
        """Leaves the solver holding the finished row. `need`, below 1, breaks ties between gains."""
        solver, literals = self._solver, self._literals
        score = need * self._rng.uniform(0.5, 1, len(need))
        chosen: list[int] = []
        while len(chosen) < len(seed) or score.max() > 0:
            place = seed[len(chosen)] if len(chosen) < len(seed) else int(score.argmax())
            if solver.holds(literals[place]) or solver.solve([literals[at] for at in (*chosen, place)]):
                if self._strength > 1:
                    with_chosen = self._open[place][np.ix_(*[chosen] * (self._strength - 2))]
                    score += with_chosen.reshape(-1, len(score)).sum(axis=0)
                chosen.append(place)
                score[self._clash[place]] = -np.inf
            score[place] = -np.inf
