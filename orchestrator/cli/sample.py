"""`perfcamp sample`."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from orchestrator.cli.flags import (
    Json,
    Seed,
    Source,
)
from orchestrator.cli.printing import print_table, say
from orchestrator.wording import (
    NEARLY_UNIFORM,
    counted,
)

if TYPE_CHECKING:
    from inventory.spaces.space import Key


def sample(
    source: Source,
    strategy: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            help="random, all, feature-wise, feature-frequency, option-wise, negative-option-wise, "
            "pair-wise, t-wise:T, distance-based, or list:FILE.",
        ),
    ] = "random",
    numeric: Annotated[
        str | None,
        typer.Option(
            metavar="DESIGN",
            help="To cross with it: central-composite, plackett-burman:9,3 or :49,7 or :125,5, d-optimal:N, "
            "random:N, box-behnken, full-factorial, latin-hypercube:N, or one-at-a-time.",
        ),
    ] = None,
    n: Annotated[
        int | None,
        typer.Option(
            "-n",
            min=1,
            max=10**18,
            metavar="N",
            help="At most so many. [default for random: one an option]",
        ),
    ] = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Print a sample of valid configurations as CSV."""
    from inventory import load_space
    from inventory.spaces.solving.population import Population
    from inventory.tables.lists import resolve_strategy
    from learners.sampling.plan import Plan

    warnings.showwarning = lambda message, *_, **__: say(f"warning: {message}")
    space = load_space(source)
    population = Population(space)
    chosen = resolve_strategy(strategy, Path(), space, crossed=numeric is not None)
    plan = Plan(population, chosen, numeric, ("--strategy", "--numeric"))
    if strategy == "random" and not population.uniform:
        say(f"warning: {NEARLY_UNIFORM}")
    configurations = plan.sample(n, seed)

    def rows() -> Iterator["Key"]:
        count = 0
        for count, configuration in enumerate(configurations, 1):  # noqa: B007 - it is used below
            yield space.key(configuration)
        if n is not None and count < n:
            say(f"warning: this strategy gives only {counted(count, 'configuration')}, not {n:,}.")

    print_table(list(space.options), rows(), as_json)
