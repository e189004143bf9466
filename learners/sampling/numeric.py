"""Laying a numeric design over each setting of the switches and choices."""

import random
import warnings
from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np

from perfcamp.inventory.spaces.options import Configuration, Option
from perfcamp.inventory.spaces.space import Space
from perfcamp.learners.sampling import designs
from perfcamp.learners.sampling.features import positions
from perfcamp.learners.sampling.names import SamplingWarning, StrategyName
from perfcamp.learners.sampling.optimal import d_optimal
from perfcamp.learners.sampling.region import GridPoint, NumericSubspace, deciding_options

MAX_POINTS = 100_000
_EXTREME_CANDIDATES = 3_000


def check_design(design: StrategyName, space: Space) -> None:
    axes = len(_varying(space.numeric_options))
    if design.name == "plackett-burman":
        runs, levels = design.numbers
        if axes >= runs:
            why = f"{design} has room for {runs - 1} numeric options, not {axes}"
            raise design.error(why, "Choose a larger design, or latin-hypercube:N.")
        if axes > (independent := (runs - 1) // (levels - 1)):
            message = (
                f"{design} can tell the effects of only {independent} numeric options apart, not {axes}."
            )
            warnings.warn(message, SamplingWarning, stacklevel=2)
    sizes = {"central-composite": 2**axes + 2 * axes + 1, "box-behnken": 2 * axes * (axes - 1) + 1}
    if max([sizes.get(design.name, 0), *design.numbers]) > MAX_POINTS:
        raise design.error(f"{design} has more than {MAX_POINTS:,} points", "Choose a smaller design.")
    if not axes:
        warnings.warn(f"There is no numeric option for {design} to vary.", SamplingWarning, stacklevel=2)


def cross(
    space: Space, settings: Iterable[Configuration], design: StrategyName | None, seed: int
) -> Iterator[Configuration]:
    """With no design, numbers are at their default or centre, or as near to it as is valid."""
    deciding, has_numbers = deciding_options(space), bool(space.numeric_options)
    laid_out: dict[tuple[object, ...], list[Configuration]] = {}
    for setting in settings:
        key = tuple(setting[name] for name in deciding)
        points: Iterable[Configuration] = laid_out.get(key, [{}])
        if has_numbers and key not in laid_out:
            rng = random.Random(f"numeric/{seed}")
            region = NumericSubspace(space, setting, rng)
            points = map(region.values, _grid_points(region, design, rng))
            if design is None or design.name != "full-factorial":  # which may be too large to hold
                points = laid_out[key] = list(points)
        for point in points:
            yield space.configuration(space.key(setting | point))


def _varying(options: list[Option]) -> list[Option]:
    return [option for option in options if len(option.values) > 1]


def _grid_points(
    region: NumericSubspace, design: StrategyName | None, rng: random.Random
) -> Iterable[GridPoint]:
    axes = len(_varying(region.options))
    if design is None or not axes:
        return region.place([_usual(region.options)])
    match design.name:
        case "full-factorial":
            return region.grid_points(region.population)
        case "random":
            return region.grid_points(islice(region.population.fresh(rng), design.numbers[0]))
        case "one-at-a-time":
            return _one_at_a_time(region)
        case "d-optimal":
            return _d_optimal(region, design.numbers[0], rng)
        case "latin-hypercube":
            points = designs.latin_hypercube(axes, design.numbers[0], rng)
            return region.place([_grid_point(region.options, point, strata=True) for point in points])
        case "plackett-burman":
            points = designs.plackett_burman(axes, *design.numbers)
        case "box-behnken":
            points = designs.box_behnken(axes)
        case _:
            points = designs.central_composite(axes)
    return region.place([_grid_point(region.options, point) for point in points])


def _grid_point(options: list[Option], point: designs.Point, strata: bool = False) -> GridPoint:
    """A point's 0 and 1 are an option's first and last value, or with `strata` their outer edges."""
    shares = iter(point)

    def position(option: Option) -> int:
        count = len(option.values)
        share = next(shares) if count > 1 else 0
        if strata and not option.is_logarithmic:
            return min(int(share * count), count - 1)
        return option.at(share)

    return tuple(map(position, options))


def _usual(options: list[Option]) -> GridPoint:
    return tuple(
        option.at(0.5) if option.default is None else option.position(option.default) for option in options
    )


def _one_at_a_time(region: NumericSubspace) -> list[GridPoint]:
    """A step that is invalid is left out, since moving it would change a second option."""
    grid_points = dict.fromkeys(region.place([_usual(region.options)]))
    for base in list(grid_points):
        for axis, option in enumerate(region.options):
            steps = (region.valid((*base[:axis], place, *base[axis + 1 :])) for place in positions(option))
            grid_points |= dict.fromkeys(filter(None, steps))
    return list(grid_points)


def _d_optimal(region: NumericSubspace, size: int, rng: random.Random) -> list[GridPoint]:
    candidates = dict.fromkeys(region.pool)
    if not region.is_listed:
        candidates |= dict.fromkeys(region.grid_points(islice(region.population.fresh(rng), size)))
        # Uniform draws seldom reach the extremes, where the best points are.
        for _ in range(_EXTREME_CANDIDATES):
            point = tuple(rng.choice((0, 0, 0.5, 1, 1)) for _ in region.options)
            if grid_point := region.valid(_grid_point(region.options, point)):
                candidates[grid_point] = None
    grid_points = list(candidates)
    values = np.array([list(region.values(grid_point).values()) for grid_point in grid_points], dtype=float)
    values = np.where(np.isnan(values), [float(option.values[0]) for option in region.options], values)
    return [grid_points[row] for row in d_optimal(values, size, np.random.default_rng(rng.getrandbits(64)))]
