"""The configurations that two versions share, and those that only one of them has."""

import random
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice

from perfcamp.inventory.campaigns.versions import Versions
from perfcamp.inventory.errors import InputError
from perfcamp.inventory.names import BENCHMARK
from perfcamp.inventory.spaces.evaluation import Evaluation
from perfcamp.inventory.spaces.expressions import Call, Constant, Expression, conjuncts, names, unparse
from perfcamp.inventory.spaces.options import Configuration
from perfcamp.inventory.spaces.parser import parse
from perfcamp.inventory.spaces.requirements import Requirements
from perfcamp.inventory.spaces.serial import space_to_data
from perfcamp.inventory.spaces.solving.population import Population
from perfcamp.inventory.spaces.space import Space
from perfcamp.inventory.spaces.translation import Translation, holding_fixed
from perfcamp.inventory.tables.suites import benchmark_option

POOL = 4000  # uniform draws that stand for the space

_MOST_DRAWS = 100_000
_FLAG = "--where"


class CommonSpace:
    """The part that is to be compared. `pool` holds uniform draws, or all of it in random order."""

    def __init__(self, versions: Versions, seed: int) -> None:
        self.versions, self.seed = versions, seed
        on_options, self._on_benchmarks = _split(versions.where, versions.is_suite)
        self._wanted = Requirements(on_options, versions.new.space, [], _FLAG)
        self.space = self._wanted.narrowed(holding_fixed(versions.new.space, versions.held["new"]))
        self._population, self._drawn = Population(self.space), 0
        self.only_new: list[Configuration] = []  # among the draws
        self.pool = list(islice(self._common(), POOL))
        self.is_whole = self._drawn == self._population.size or (
            self._drawn < _MOST_DRAWS and len(self.pool) < POOL
        )
        if not self._drawn and on_options:
            raise InputError(_FLAG, "is met by no configuration", "Loosen it.")
        if not self.pool:
            remedy = "Give the shared options some values in common, and the others a valid `default`."
            raise InputError(
                versions.labels[1], f"has no configuration that {versions.labels[0]} has", remedy
            )

    def has_benchmark(self, name: str) -> bool:
        evaluation = Evaluation({BENCHMARK: benchmark_option([name])}, {BENCHMARK: name})
        return all(map(evaluation.truth, self._on_benchmarks))

    @cached_property
    def sizes(self) -> tuple[float, float]:
        """The configurations that only the old and only the new version has, for each that they share."""
        shared, only_old = self.of_old
        return len(only_old) / max(len(shared), 1), self._drawn / len(self.pool) - 1

    @cached_property
    def of_old(self) -> tuple[list[Configuration], list[Configuration]]:
        """Draws from the old space: those that the new version has too, and the others."""
        old, new = self.versions.versions
        shared, others = list[Configuration](), list[Configuration]()
        if old.space.rows is None and space_to_data(old.space) == space_to_data(new.space):
            return shared, others
        to_new = Translation(old.space, new.space, new.baseline)
        draws = Population(holding_fixed(old.space, self.versions.held["old"])).fresh(
            random.Random(self.seed)
        )
        for configuration in islice(draws, POOL):
            if self._is_wanted(values := to_new(configuration)):
                (shared if new.has(values) else others).append(configuration)
        return shared, others

    def exact_share(self, where: str) -> float | None:
        """The share of the configurations that meet the condition, if they can be counted."""
        space, condition = self.space, parse(where, "a region")
        is_conditional = any(space.options[name].conditional for name in names(condition.expression))
        if is_conditional or self.only_new or space.rows is not None or not self._population.size:
            return None
        size = Population(Space(space.options.values(), [*space.constraints, condition])).size
        return None if size is None else size / self._population.size

    def _is_wanted(self, values: Configuration) -> bool:
        try:
            return self._wanted.admits(values)
        except TypeError:  # the option is a number in one version, and a word in the other
            return False

    def _common(self) -> Iterator[Configuration]:
        for configuration in islice(self._population.fresh(random.Random(self.seed)), _MOST_DRAWS):
            self._drawn += 1
            if self.versions.old.has(self.versions.to_old(configuration)):
                yield configuration
            elif len(self.only_new) < POOL:
                self.only_new.append(configuration)


def _split(where: Sequence[str], is_suite: bool) -> tuple[list[str], list[Expression]]:
    """The conditions on options, and those on a suite's benchmarks, whose names are not known yet."""
    if not is_suite:
        return list(where), []
    parts = [part for text in where for part in conjuncts(parse(text, _FLAG).expression)]
    for part in parts:
        if BENCHMARK in names(part) and len(names(part)) > 1:
            why = f"ties a benchmark to an option: {unparse(part)}"
            raise InputError(_FLAG, why, "Join conditions on benchmarks and on options with `and`.")
    on_options = [unparse(part) for part in parts if BENCHMARK not in names(part)]
    on_benchmarks = [part for part in parts if BENCHMARK in names(part)]
    mentioned = benchmark_option(text for part in on_benchmarks for text in _texts(part))
    Requirements(list(map(unparse, on_benchmarks)), Space([mentioned]), [], _FLAG)
    return on_options, on_benchmarks


def _texts(expression: Expression) -> Iterator[str]:
    if isinstance(expression, Constant) and isinstance(expression.value, str):
        yield expression.value
    for operand in expression.operands if isinstance(expression, Call) else ():
        yield from _texts(operand)
