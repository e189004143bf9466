"""`perfcamp sample`."""

import warnings
from collections.abc import Iterator
from pathlib import Path

from inventory import load_space
from inventory.spaces.solving.population import Population
from inventory.spaces.space import Key
from inventory.tables.lists import resolve_strategy
from learners.sampling.plan import Plan
from orchestrator.cli.printing import print_table, say
from orchestrator.wording import NEARLY_UNIFORM, counted


def print_sample(
    source: str, strategy: str, numeric: str | None, n: int | None, seed: int, as_json: bool
) -> None:
    warnings.showwarning = lambda message, *_, **__: say(f"warning: {message}")
    space = load_space(source)
    population = Population(space)
    chosen = resolve_strategy(strategy, Path(), space, crossed=numeric is not None)
    plan = Plan(population, chosen, numeric, ("--strategy", "--numeric"))
    if strategy == "random" and not population.uniform:
        say(f"warning: {NEARLY_UNIFORM}")
    configurations = plan.sample(n, seed)

    def rows() -> Iterator[Key]:
        count = 0
        for count, configuration in enumerate(configurations, 1):  # noqa: B007 - it is used below
            yield space.key(configuration)
        if n is not None and count < n:
            say(f"warning: this strategy gives only {counted(count, 'configuration')}, not {n:,}.")

    print_table(list(space.options), rows(), as_json)
