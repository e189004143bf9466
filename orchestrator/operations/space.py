"""Counting and sampling the valid configurations of a space."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from perfcamp.inventory.spaces.options import Configuration
from perfcamp.inventory.spaces.solving.analysis import clashing, fixed_options
from perfcamp.inventory.spaces.solving.population import Population
from perfcamp.inventory.spaces.space import Space
from perfcamp.inventory.tables.lists import resolve_strategy
from perfcamp.orchestrator.events import Listener, Notice
from perfcamp.orchestrator.wording import NEARLY_UNIFORM, counted


@dataclass(frozen=True)
class SpaceSummary:
    """The answer of `perfcamp space`. Its fields are those of `--json`."""

    options: int
    configurations: int | None  # None if counting took too long, or if there is no end to them
    continuous: bool
    names: list[str]
    never_on: list[str]
    never_off: list[str]
    clash: list[dict[str, str]]  # in an empty space, each `constraint` that is to blame, and `where` it is
    uniform: bool


def summarize_space(space: Space, seconds: float, emit: Listener) -> SpaceSummary:
    population = Population(space)
    is_continuous = any(option.is_continuous for option in space.options.values())
    if population.size is None and not is_continuous:
        emit(Notice(f"Counting, for at most {seconds:g} s."))
    count = population.size if is_continuous else population.count(seconds)
    is_endless = is_continuous and count != 0
    never_on, never_off = (
        [name if value is True else f"{name}={value}" for name, value in levels]
        for levels in (fixed_options(space) if count != 0 else ([], []))
    )
    return SpaceSummary(
        len(space.options),
        None if is_endless else count,
        is_endless,
        list(space.options),
        never_on,
        never_off,
        [{"constraint": rule.text, "where": rule.where} for rule in (clashing(space) if count == 0 else ())],
        population.uniform,
    )


def draw_sample(
    space: Space, strategy: str | list[Configuration], numeric: str | None, n: int | None, seed: int
) -> Iterator[Configuration]:
    """Bad input is refused at once, and the configurations come as they are asked for."""
    from perfcamp.learners.sampling.plan import Plan  # late, since counting needs no NumPy

    population = Population(space)
    if isinstance(chosen := strategy, str):
        chosen = resolve_strategy(chosen, Path(), space, crossed=numeric is not None)
    configurations = Plan(population, chosen, numeric, ("--strategy", "--numeric")).sample(n, seed)
    if strategy == "random" and not population.uniform:
        warnings.warn(NEARLY_UNIFORM, stacklevel=1)

    def counting() -> Iterator[Configuration]:
        count = 0
        for configuration in configurations:
            count += 1
            yield configuration
        if n is not None and count < n:
            warnings.warn(
                f"this strategy gives only {counted(count, 'configuration')}, not {n:,}.", stacklevel=1
            )

    return counting()
