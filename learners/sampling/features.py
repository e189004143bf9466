"""A space as the papers' heuristics see it: binary features, each a switch or a value of a choice."""

from collections.abc import Mapping

from perfcamp.inventory.spaces.options import Configuration, Option, Value
from perfcamp.inventory.spaces.solving.analysis import possible
from perfcamp.inventory.spaces.solving.solver import Solver
from perfcamp.inventory.spaces.space import Space

_MOST_LEVELS, _SPREAD_LEVELS = 20, 5


def discrete(space: Space, configuration: Mapping[str, Value | None]) -> Configuration:
    """Its switches and choices."""
    return {name: configuration[name] for name in space.discrete_names}


def positions(option: Option) -> list[int]:
    """Of the values that stand for an option: all of them, or five spread over a long range of numbers."""
    is_long = option.kind == "number" and len(option.values) > _MOST_LEVELS
    return option.spaced(_SPREAD_LEVELS) if is_long else list(range(len(option.values)))


class Features:
    """The features that can be both on and off, as literals. The others decide nothing."""

    def __init__(self, space: Space) -> None:
        self.space, self.solver = space, Solver(space)
        every = [
            self.solver.literal(name, value)
            for name, option in space.options.items()
            if option.kind != "number"
            for value in ([True] if option.kind == "switch" else option.values)
        ]
        can = possible(self.solver, every)
        self.literals = [literal for literal in every if literal in can and -literal in can]
        # Ties go to each option's default, or else to its first value.
        first = {name: option.default_or_first for name, option in space.options.items()}
        self.solver.prefer(discrete(space, first))

    def on(self) -> frozenset[int]:
        """In the solver's last solution."""
        return frozenset(filter(self.solver.holds, self.literals))

    def found(self) -> Configuration:
        return discrete(self.space, self.solver.found())

    def exactly(self, on: frozenset[int] = frozenset()) -> list[int]:
        return [literal if literal in on else -literal for literal in self.literals]
