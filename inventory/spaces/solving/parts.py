"""Splitting a space into groups of options that do not constrain each other, and solving one group."""

import random
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import islice

from inventory.spaces.expressions import Condition
from inventory.spaces.options import Configuration, Option
from inventory.spaces.solving.counter import count_solutions
from inventory.spaces.solving.decisions import DecisionGraph, TooHardError
from inventory.spaces.solving.formula import Formula
from inventory.spaces.solving.solver import Solver
from inventory.spaces.space import Space

_MAX_LISTED = 2000
_TRIAL_DRAWS, _TRIAL_HITS = 20_000, 10


class Part(ABC):
    """A group of options that no constraint links to the others, and its valid settings."""

    size: int | None  # None if only `count` can tell
    uniform = True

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
    """A group that did not compile. Drawn by rejection if enough guesses are valid, else by CMSGen."""

    size = None

    def __init__(self, space: Space, formula: Formula) -> None:
        self._space, self._formula = space, formula
        rng = random.Random(0)
        valid = filter(None, (self._guess(rng) for _ in range(_TRIAL_DRAWS)))
        self.uniform = len(list(islice(valid, _TRIAL_HITS))) == _TRIAL_HITS

    def draws(self, rng: random.Random) -> Iterator[Configuration]:
        while self.uniform:
            if configuration := self._guess(rng):
                yield configuration
        from pycmsgen import Solver as Sampler

        sampler = Sampler(seed=rng.getrandbits(31))
        sampler.add_clauses(self._formula.circuit.clauses)
        sampler.add_clause([1, self._formula.circuit.variables])  # declares variables that no clause has
        while True:
            sampler.solve()
            yield self._formula.variables.decode(set(sampler.get_model()).__contains__)

    def __iter__(self) -> Iterator[Configuration]:
        return Solver(self._space).remaining()

    def count(self, seconds: float) -> int | None:
        return count_solutions(self._formula.circuit, seconds)

    def _guess(self, rng: random.Random) -> Configuration | None:
        guess = {name: rng.choice(option.values) for name, option in self._space.options.items()}
        configuration = self._space.deactivate(guess)
        # Of the guesses that differ only in inactive options, one counts. Else those would be favoured.
        repeated = any(
            configuration[name] is None and guess[name] != option.values[0]
            for name, option in self._conditional
        )
        return None if repeated or self._space.broken(configuration) else configuration

    @cached_property
    def _conditional(self) -> list[tuple[str, Option]]:
        return [(name, option) for name, option in self._space.options.items() if option.when]


def solve_parts(space: Space) -> list[Part]:
    if (rows := space.rows) is not None:
        return [_Numbered(len(rows), lambda number: space.configuration(rows[number]))]
    return [_solve(options, constraints) for options, constraints in _groups(space)]


def _solve(options: Sequence[Option], constraints: Sequence[Condition]) -> Part:
    if len(options) == 1 and not constraints and not options[0].when:
        (option,) = options
        return _Numbered(len(option.values), lambda number: {option.name: option.values[number]})
    space = Space(options, constraints)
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
    leaders: dict[str | None, str | None] = {}

    def leader(name: str | None) -> str | None:
        while (above := leaders.get(name, name)) != name:
            leaders[name] = leaders.get(above, above)
            name = above
        return name

    links = space.links
    for linked in links:
        for name in linked[1:]:
            leaders[leader(name)] = leader(linked[0])
    groups: dict[str | None, tuple[list[Option], list[Condition]]] = {}
    for name, option in space.options.items():
        groups.setdefault(leader(name), ([], []))[0].append(option)
    for constraint, linked in zip(space.constraints, links, strict=False):
        groups.setdefault(leader(linked[0] if linked else None), ([], []))[1].append(constraint)
    return list(groups.values())
