"""`perfcamp sample`."""

import warnings
from typing import Annotated

import typer

from perfcamp.orchestrator.cli.flags import Json, Seed, Source
from perfcamp.orchestrator.cli.printing import print_table
from perfcamp.orchestrator.output import say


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
            help="A design for the numeric options: central-composite, "
            "plackett-burman:9,3 or :49,7 or :125,5, d-optimal:N, random:N, box-behnken, full-factorial, "
            "latin-hypercube:N, or one-at-a-time.",
        ),
    ] = None,
    n: Annotated[
        int | None,
        typer.Option(
            "-n",
            min=1,
            max=10**18,
            metavar="N",
            help="The most configurations to print. [default for random: one per option]",
        ),
    ] = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Print a sample of valid configurations as CSV."""
    from perfcamp.inventory.campaigns.definition import load_space
    from perfcamp.orchestrator.operations.space import draw_sample

    warnings.showwarning = lambda message, *_, **__: say(f"warning: {message}")
    space = load_space(source)
    print_table(list(space.options), map(space.key, draw_sample(space, strategy, numeric, n, seed)), as_json)
