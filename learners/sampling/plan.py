"""A strategy for the switches and choices, perhaps crossed with a design for the numbers."""

import random
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice

from perfcamp.inventory.errors import InputError
from perfcamp.inventory.spaces.options import Configuration, Value
from perfcamp.inventory.spaces.solving.analysis import Level
from perfcamp.inventory.spaces.solving.population import Population
from perfcamp.inventory.spaces.solving.solver import Solver
from perfcamp.inventory.spaces.space import Space
from perfcamp.learners.sampling.covering import covering_array
from perfcamp.learners.sampling.distance import distance_based
from perfcamp.learners.sampling.features import Features, discrete, positions
from perfcamp.learners.sampling.heuristics import option_wise, pair_wise
from perfcamp.learners.sampling.names import DESIGNS, STRATEGIES, SamplingWarning, StrategyName
from perfcamp.learners.sampling.numeric import check_design, cross

Strategy = str | Sequence[Mapping[str, Value | None]]

ACTIVE = "active"  # needs results, so only campaigns and studies have it

_CHOOSE_NUMBERS_TOO = ("list", "random", "all", "t-wise", "distance-based")
_MAX_REPEATS = 200


def sample(
    space: Space,
    strategy: Strategy = "random",
    numeric: str | None = None,
    n: int | None = None,
    seed: int = 0,
) -> list[Configuration]:
    """Valid configurations, none twice and at most `n`. `strategy` is a name, or a list of one's own."""
    return list(Plan(Population(space), strategy, numeric).sample(n, seed))


class Plan:
    """Generates the configurations of a sampling strategy and its numeric design.

    `places` say where the strategy and the design were named, for messages.
    """

    def __init__(
        self,
        population: Population,
        strategy: Strategy,
        numeric: str | None,
        places: tuple[str, str] = ("strategy", "numeric"),
    ) -> None:
        population.refuse_if_empty()
        self._population, self._space = population, population.space
        self.design = None if numeric is None else StrategyName.parse(numeric, DESIGNS, places[1])
        if self.design:
            check_design(self.design, self._space)
        self._listed: list[Configuration] = []
        if isinstance(strategy, str):
            self.strategy = StrategyName.parse(strategy, STRATEGIES, places[0])
        else:
            self.strategy = StrategyName("list", (), places[0])
            self._listed = self._checked(strategy)
        only_numbers = not self._space.discrete_names
        if only_numbers and self.design is None and self.strategy.name not in _CHOOSE_NUMBERS_TOO:
            message = f"{self.strategy} varies only switches and choices, and there are none. "
            message += "Add a numeric design, or write switches as [false, true]."
            warnings.warn(message, SamplingWarning, stacklevel=2)

    @property
    def is_open_ended(self) -> bool:
        """Whether the strategy goes on for as long as it is asked to."""
        return self.strategy.name in ("random", "distance-based")

    def sample(self, n: int | None, seed: int) -> Iterator[Configuration]:
        """Without `n`, an open-ended strategy draws as many as there are options."""
        if n is not None and n < 1:
            raise InputError("n", f"cannot be {n}", "Ask for one configuration or more.")
        return islice(self.configurations(seed, len(self._space.options) if n is None else None), n)

    def configurations(self, seed: int, draws: int | None = None) -> Iterator[Configuration]:
        rng = random.Random(seed)
        whole = self.design is None and self.strategy.name in _CHOOSE_NUMBERS_TOO
        found = self._choose(rng, whole)
        if self.is_open_ended:
            found = islice(found, draws)
        if whole:
            return found
        settings = _distinct(discrete(self._space, configuration) for configuration in found)
        return cross(self._space, settings, self.design, seed)

    def _choose(self, rng: random.Random, whole: bool) -> Iterator[Configuration]:
        """Unless `whole`, only the switches and choices of each matter."""
        space, name = self._space, self.strategy.name
        match name:
            case "list":
                return iter(self._listed)
            case "random":
                return self._population.fresh(rng) if whole else self._settings(self._population.draws(rng))
            case "all":
                return iter(self._population) if whole else self._settings(())
            case "distance-based":
                return distance_based(self._population, rng, whole)
            case "option-wise" | "negative-option-wise":
                return option_wise(Features(space), negative=name != "option-wise")
            case "pair-wise":
                return pair_wise(Features(space))
        return covering_array(space, self._levels(whole), self.strategy, rng)

    def _levels(self, with_numbers: bool) -> list[Level]:
        """What a covering array covers. Feature-wise sampling asks only that each feature be on."""
        only_on = self.strategy.name == "feature-wise"
        levels: list[Level] = []
        for name, option in self._space.options.items():
            if option.kind != "number" or with_numbers:
                values = [*(option.values[place] for place in positions(option)), None]
                if only_on:
                    values = [value for value in values if value is not None and value is not False]
                levels += [(name, value) for value in values]
        return levels

    def _settings(self, draws: Iterable[Configuration]) -> Iterator[Configuration]:
        """Distinct settings of the switches and choices: those drawn, and when draws repeat, the rest."""
        solver = Solver(self._space)
        seen: set[tuple[object, ...]] = set()
        repeats = 0
        for drawn in draws:
            setting = discrete(self._space, drawn)
            repeats = repeats + 1 if tuple(setting.values()) in seen else 0
            if repeats > _MAX_REPEATS:
                break
            if not repeats:
                seen.add(tuple(setting.values()))
                solver.exclude(setting)
                yield setting
        yield from solver.remaining(self._space.discrete_names)

    def _checked(self, listed: Iterable[Mapping[str, Value | None]]) -> list[Configuration]:
        solver, options = Solver(self._space), self._space.options
        names = list(options) if self.design is None else self._space.discrete_names
        checked = []
        for number, given in enumerate(listed, 1):
            literals = (solver.literal(name, given.get(name)) for name in names)
            if not set(given) <= set(options) or not solver.solve(literals):
                why = f"configuration {number} of the list is not in the space: {dict(given)}"
                remedy = "Give each active option one of its values, within the constraints."
                raise self.strategy.error(why, remedy)
            found = solver.found()  # with the options' own values, so that 1.0 is 1
            checked.append({name: found[name] for name in names})
        return list(_distinct(checked))


def _distinct(configurations: Iterable[Configuration]) -> Iterator[Configuration]:
    seen = set()
    for configuration in configurations:
        if (key := tuple(configuration.values())) not in seen:
            seen.add(key)
            yield configuration
