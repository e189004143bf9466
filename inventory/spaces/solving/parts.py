"""Splitting a space into groups of options that do not constrain each other, and solving one group.

Each group becomes a propositional formula. A group that compiles to a decision graph is counted by the graph,
and drawn uniformly by a solution's number. Any other group is counted by Ganak. It is drawn uniformly by
rejection if about one guess in 2,000 or more is valid, and otherwise nearly uniformly by CMSGen.
"""

import random
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from importlib.util import find_spec
from itertools import islice

from perfcamp.inventory.spaces.expressions import Condition, names
from perfcamp.inventory.spaces.options import Configuration, Option
from perfcamp.inventory.spaces.solving.counter import count_solutions
from perfcamp.inventory.spaces.solving.decisions import DecisionGraph, TooHardError
from perfcamp.inventory.spaces.solving.formula import Formula
from perfcamp.inventory.spaces.solving.solver import Solver
from perfcamp.inventory.spaces.space import Space

_MAX_LISTED = 2000
_TRIAL_DRAWS, _TRIAL_HITS = 20_000, 10
_KEPT, _CONFLICTS = 20, 2000  # values of a guess that a solver must keep, and the effort spent on that
_REDRAWS = 30  # of a scaled number, until the configuration is valid with it


class Part(ABC):
    """A group of options that no constraint links to the others, and its valid settings."""

    size: int | None  # None if only `count` can tell
    uniform = True
    is_scaled = False  # some settings are drawn far more often than others, on purpose

    @abstractmethod
    def draws(self, rng: random.Random) -> Iterator[Configuration]:
        """Independent random configurations, without end."""

    @abstractmethod
    def __iter__(self) -> Iterator[Configuration]: ...

    def count(self, seconds: float) -> int | None:
        return self.size


class _Numbered(Part):
    """A group whose valid settings are numbered, so that draws are exactly uniform."""

    def __init__(self, size: int, configuration: Callable[[int], Configuration]) -> None:
        self.size = self._size = size
        self._configuration = configuration

    def draws(self, rng: random.Random) -> Iterator[Configuration]:
        while True:
            yield self._configuration(rng.randrange(self._size))

    def __iter__(self) -> Iterator[Configuration]:
        return map(self._configuration, range(self._size))


class _Hard(Part):
    """A group that did not compile. Drawn by rejection if enough guesses are valid, else by a solver."""

    size = None

    def __init__(self, space: Space, formula: Formula) -> None:
        self._space, self._formula = space, formula
        self.uniform = _are_often_valid(self._guess)

    def draws(self, rng: random.Random) -> Iterator[Configuration]:
        while self.uniform:
            if configuration := self._guess(rng):
                yield configuration
        if not find_spec("pycmsgen"):  # which has no wheel for Arm
            yield from self._solved_near_guesses(rng)
        from pycmsgen import Solver as Sampler

        sampler = Sampler(seed=rng.getrandbits(31))
        sampler.add_clauses(self._formula.circuit.clauses)
        sampler.add_clause([1, self._formula.circuit.variables])  # declares variables that no clause has
        while True:
            sampler.solve()
            yield self._formula.variables.decode(set(sampler.get_model()).__contains__)

    def __iter__(self) -> Iterator[Configuration]:
        return Solver(self._space).remaining()

    def _solved_near_guesses(self, rng: random.Random) -> Iterator[Configuration]:
        """Endless draws. Each keeps some values of a uniform guess, and the others where it easily can."""
        solver, options = Solver(self._space), self._space.options
        while True:
            guess = {name: rng.choice(option.values) for name, option in options.items()}
            kept = [
                solver.literal(name, guess[name])
                for name in rng.sample(list(options), min(len(options), _KEPT))
            ]
            solver.prefer(guess)
            while not (is_solved := solver.solve(kept, _CONFLICTS if kept else None)):
                clashing = solver.core() if is_solved is False else set(kept)
                kept.remove(next(literal for literal in reversed(kept) if literal in clashing))
            yield solver.found()

    def count(self, seconds: float) -> int | None:
        return count_solutions(self._formula.circuit, seconds)

    def _guess(self, rng: random.Random) -> Configuration | None:
        guess = {name: rng.choice(option.values) for name, option in self._space.options.items()}
        configuration = self._space.deactivate(guess)
        # Of the guesses that differ only in inactive options, one counts. Else those would be favoured.
        inactive = (name for name, value in configuration.items() if value is None)
        repeated = any(guess[name] != self._space.options[name].values[0] for name in inactive)
        return None if repeated or self._space.broken(configuration) else configuration


class _Scaled(Part):
    """A group with a continuous or logarithmic number.

    Each option is drawn on its own scale, and a draw that breaks a constraint is rejected. So a choice is not
    favoured for making a continuous option active, as it would be by counting configurations.
    """

    is_scaled = True

    def __init__(self, space: Space) -> None:
        self._space, self._counted = space, _solve(space)
        self.size = self._counted.size
        self.uniform = space.is_unconstrained or self.size == 0 or _are_often_valid(self._guess)

    def draws(self, rng: random.Random) -> Iterator[Configuration]:
        while self.uniform:
            if configuration := self._guess(rng):
                yield configuration
        scaled = [option for option in self._space.options.values() if option.is_scaled]
        for configuration in self._outlines.draws(rng):
            for option in (option for option in scaled if configuration[option.name] is not None):
                moved = (configuration | {option.name: option.draw(rng)} for _ in range(_REDRAWS))
                configuration = next(filter(self._is_valid, moved), configuration)
            yield configuration

    def __iter__(self) -> Iterator[Configuration]:
        return iter(self._counted)

    def count(self, seconds: float) -> int | None:
        return self._counted.count(seconds)

    def _guess(self, rng: random.Random) -> Configuration | None:
        space = self._space
        configuration = space.deactivate({name: option.draw(rng) for name, option in space.options.items()})
        return None if space.broken(configuration) else configuration

    def _is_valid(self, configuration: Configuration) -> bool:
        return self._space.holds(configuration) and self._space.deactivate(configuration) == configuration

    @cached_property
    def _outlines(self) -> Part:
        """The group with one value for each scaled number that no condition mentions."""
        mentioned = {name for condition in self._space.conditions for name in names(condition.expression)}
        options = [
            replace(option, values=option.values[:1])
            if option.is_scaled and name not in mentioned
            else option
            for name, option in self._space.options.items()
        ]
        return _solve(Space(options, self._space.constraints))


def _are_often_valid(guess: Callable[[random.Random], Configuration | None]) -> bool:
    rng = random.Random(0)
    valid = filter(None, (guess(rng) for _ in range(_TRIAL_DRAWS)))
    return len(list(islice(valid, _TRIAL_HITS))) == _TRIAL_HITS


def solve_parts(space: Space) -> list[Part]:
    if (rows := space.rows) is not None:
        return [_Numbered(len(rows), lambda number: space.configuration(rows[number]))]
    groups = (Space(options, constraints) for options, constraints in _groups(space))
    return [
        _Scaled(group) if any(option.is_scaled for option in group.options.values()) else _solve(group)
        for group in groups
    ]


def _solve(space: Space) -> Part:
    if len(space.options) == 1 and space.is_unconstrained:
        (option,) = space.options.values()
        return _Numbered(len(option.values), lambda number: {option.name: option.values[number]})
    formula = Formula(space)
    try:
        graph = DecisionGraph(formula.circuit.variables, formula.circuit.clauses)
    except TooHardError:
        listed = list(islice(Solver(space).remaining(), _MAX_LISTED + 1))
        return (
            _Hard(space, formula) if len(listed) > _MAX_LISTED else _Numbered(len(listed), listed.__getitem__)
        )
    return _Numbered(graph.size, lambda number: formula.variables.decode(graph.solution(number)))


def _groups(space: Space) -> list[tuple[list[Option], list[Condition]]]:
    parents: dict[str | None, str | None] = {}

    def root(name: str | None) -> str | None:
        while (above := parents.get(name, name)) != name:
            parents[name] = parents.get(above, above)
            name = above
        return name

    links = space.links
    for linked in links:
        for name in linked[1:]:
            parents[root(name)] = root(linked[0])
    groups: dict[str | None, tuple[list[Option], list[Condition]]] = {}
    for name, option in space.options.items():
        groups.setdefault(root(name), ([], []))[0].append(option)
    for constraint, linked in zip(space.constraints, links, strict=False):
        groups.setdefault(root(linked[0] if linked else None), ([], []))[1].append(constraint)
    return list(groups.values())
