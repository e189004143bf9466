"""`perfcamp study`."""

import re
from pathlib import Path
from typing import Annotated

import typer

from perfcamp.inventory.campaigns.amounts import fraction_of
from perfcamp.inventory.tables.cells import printable
from perfcamp.orchestrator.cli.flags import LEARNERS, AsOptions, Failed, Ignored, Json, Rows
from perfcamp.orchestrator.cli.printing import print_json
from perfcamp.orchestrator.wording import counted


def study(
    data: Annotated[
        str, typer.Argument(metavar="DATA", help="Measurements of a population. With --formula, a space.")
    ],
    formula: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Generates the values: a performance model of Thor.")
    ] = None,
    metric: Annotated[str | None, typer.Option(metavar="NAME", help="The column of results.")] = None,
    where: Rows = None,
    as_options: AsOptions = None,
    ignored: Ignored = None,
    failed: Failed = None,
    learner: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help=f"{LEARNERS} [default: auto,decart]")
    ] = None,
    resampling: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="For decart: cross-validation, hold-out, bootstrap."),
    ] = None,
    tuning: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="For decart: grid, random, bayesian.")
    ] = None,
    strategy: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="active, or as for `sample`, with +DESIGN. [default: random]"),
    ] = None,
    sizes: Annotated[str, typer.Option(metavar="LIST", help="Such as 20,50 or N,2N.")] = "N-5N",
    unit: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="What N stands for. [default: the number of options]"),
    ] = None,
    seeds: Annotated[int, typer.Option(min=1, metavar="COUNT", help="Repeats of each trial.")] = 10,
    target: Annotated[
        str, typer.Option(metavar="ERROR", help="The error for which the needed sample size is reported.")
    ] = "10%",
    precision: Annotated[
        float,
        typer.Option(
            min=1e-15,
            max=1e15,
            metavar="STEP",
            help="The step to which the metric is rounded for sample quality.",
        ),
    ] = 1,
    folder: Annotated[
        Path | None,
        typer.Option("--dir", metavar="DIR", help="Where results are kept. [default: ./NAME.study]"),
    ] = None,
    workers: Annotated[
        int | None, typer.Option(min=1, max=256, metavar="COUNT", help="[default: one per core]")
    ] = None,
    as_json: Json = False,
) -> None:
    """Compare learners and strategies on a known population. Repeat a NAME flag to compare several."""
    from perfcamp.orchestrator.study.population import PopulationSource
    from perfcamp.orchestrator.study.running import Design, run_study
    from perfcamp.orchestrator.study.text import records, sections
    from perfcamp.orchestrator.terminal import Terminal

    reading = (tuple(flag or ()) for flag in (where, as_options, ignored, failed))
    source = PopulationSource(data, formula, metric, precision, *reading)
    error = fraction_of(target, "--target")
    design = Design(
        _listed(learner), _listed(resampling), _listed(tuning), _listed(strategy), sizes, unit, seeds
    )
    title, tables, notes, population, folder = run_study(source, design, error, folder, workers, Terminal())
    if as_json:
        shown = {name: records(table) for name, table in tables.items() if name != "trials"}
        about = {"population": len(population.keys), "metric": population.metric}
        print_json(
            {**about, "trials": len(tables["trials"]), **shown, "notes": notes, "directory": str(folder)}
        )
    else:
        heading = f"{title}: {counted(len(population.keys), 'configuration')}. Means ± their 95% margins."
        files = f"The tables are in {folder} as CSV, and the plots as curves.svg and pareto.svg."
        print(printable("\n\n".join([heading, *sections(tables, error), *notes, files])))


def _listed(flags: list[str] | None) -> list[str]:
    """A flag may be repeated, or hold several names. A comma before a digit belongs to a design's name."""
    return [name.strip() for flag in flags or () for name in re.split(r",(?!\s*\d)", flag)]
