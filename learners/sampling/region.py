"""The valid values of the numeric options, once the switches and choices are set."""

import random
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice

import numpy as np

from perfcamp.inventory.spaces.evaluation import Evaluation
from perfcamp.inventory.spaces.expressions import names
from perfcamp.inventory.spaces.options import Configuration
from perfcamp.inventory.spaces.solving.population import Population
from perfcamp.inventory.spaces.space import Space
from perfcamp.learners.errors import Floats

MAX_LISTED = 20_000
_DRAWN = 3_000
_SWEEPS = 3

# The position of each numeric option's value. None for an inactive one.
GridPoint = tuple[int | None, ...]


def deciding_options(space: Space) -> list[str]:
    """The switches and choices on which the region depends."""
    numbers = {option.name for option in space.numeric_options}
    links = space.links if space.rows is None else [list(space.options)]
    linked = {name for link in links if numbers.intersection(link) for name in link}
    return [name for name in space.options if name in linked - numbers]


class NumericSubspace:
    """The valid values of the numeric options under one setting of the switches and choices."""

    def __init__(self, space: Space, setting: Configuration, rng: random.Random) -> None:
        self._space, self._setting, self._rng = space, setting, rng
        self.options = space.numeric_options
        numbers = {option.name for option in self.options}
        expressions = (constraint.expression for constraint in space.constraints)
        self._constraints = [rule for rule in expressions if numbers.intersection(names(rule))]

    @cached_property
    def population(self) -> Population:
        return Population(self._space.fixing(self._setting))

    @cached_property
    def is_listed(self) -> bool:
        """Whether `pool` is the whole region."""
        size = self.population.size
        return self._space.rows is not None or (size is not None and size <= MAX_LISTED)

    @cached_property
    def pool(self) -> list[GridPoint]:
        some = self.population if self.is_listed else islice(self.population.fresh(self._rng), _DRAWN)
        return list(self.grid_points(some))

    def grid_points(self, configurations: Iterable[Configuration]) -> Iterator[GridPoint]:
        return (tuple(option.position(row[option.name]) for option in self.options) for row in configurations)

    def values(self, grid_point: GridPoint) -> Configuration:
        pairs = zip(self.options, grid_point, strict=True)
        return {option.name: None if place is None else option.values[place] for option, place in pairs}

    def valid(self, grid_point: GridPoint) -> GridPoint | None:
        """The point with its inactive options emptied, or None if it is not in the region."""
        if self._space.rows is not None:
            return grid_point if grid_point in self._rows else None
        filled = self.values(tuple(place or 0 for place in grid_point))
        # A value for each switch and choice, to see whether these numbers leave the same ones active.
        inactive = (name for name, value in self._setting.items() if value is None)
        stand_ins = {name: self._space.options[name].values[0] for name in inactive}
        configuration = self._space.deactivate(self._setting | stand_ins | filled)
        evaluation = Evaluation(self._space.options, configuration)
        keeps_setting = all(configuration[name] == value for name, value in self._setting.items())
        if not keeps_setting or any(evaluation.truth(rule) is False for rule in self._constraints):
            return None
        return next(self.grid_points([configuration]))

    def place(self, targets: list[GridPoint]) -> list[GridPoint]:
        """Each target that is valid, and for each other the nearest valid point not yet taken."""
        direct = [self.valid(target) for target in targets]
        taken = {grid_point for grid_point in direct if grid_point is not None}
        placed: dict[GridPoint, None] = {}
        for target, grid_point in zip(targets, direct, strict=True):
            if grid_point is None or grid_point in placed:
                grid_point = self._nearest(target, taken)
            if grid_point is not None:
                taken.add(grid_point)
                placed[grid_point] = None
        return list(placed)

    def _nearest(self, target: GridPoint, taken: set[GridPoint]) -> GridPoint | None:
        if len(taken) == self.population.size:
            return None
        distances = np.nansum((self._coordinates - self._shares(target)) ** 2, axis=1)
        grid_points = (self.pool[row] for row in np.argsort(distances.round(12), kind="stable"))
        nearest = next((grid_point for grid_point in grid_points if grid_point not in taken), None)
        if self.is_listed:
            return nearest
        if nearest is None:
            drawn = self.grid_points(self.population.fresh(self._rng))
            nearest = next((grid_point for grid_point in drawn if grid_point not in taken), None)
        return nearest and self._approach(nearest, target, taken)

    def _approach(self, grid_point: GridPoint, target: GridPoint, taken: set[GridPoint]) -> GridPoint:
        """Bisects the way to the target: along all axes at once, then along each."""
        axes = range(len(grid_point))
        for moving in [axes, *([axis] for axis in axes)] * _SWEEPS:
            gaps = {
                axis: (target[axis] or 0) - (grid_point[axis] or 0)
                for axis in moving
                if grid_point[axis] is not None
            }
            while any(gaps.values()):
                places = (_shifted(place, gaps.get(axis, 0)) for axis, place in enumerate(grid_point))
                moved = self.valid(tuple(places))
                if moved is not None and moved not in taken:
                    grid_point = moved
                gaps = {
                    axis: min(int(gap / 2), (target[axis] or 0) - (grid_point[axis] or 0), key=abs)
                    for axis, gap in gaps.items()
                }
        return grid_point

    @cached_property
    def _coordinates(self) -> Floats:
        return np.array(list(map(self._shares, self.pool))).reshape(-1, len(self.options))

    def _shares(self, grid_point: GridPoint) -> list[float]:
        pairs = zip(self.options, grid_point, strict=True)
        return [np.nan if place is None else option.share(place) for option, place in pairs]

    @cached_property
    def _rows(self) -> set[GridPoint]:
        return set(self.pool)


def _shifted(place: int | None, by: int) -> int | None:
    return None if place is None else place + by
