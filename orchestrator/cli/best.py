"""`perfcamp best`."""

import warnings
from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Annotated

import typer

from inventory.errors import InputError
from inventory.tables.cells import printable
from orchestrator.cli.flags import (
    Json,
    Maximize,
    ModelPath,
    Verbose,
    with_cluster_flags,
)
from orchestrator.cli.printing import print_json
from orchestrator.cli.signals import stop_on_signals
from orchestrator.clusters.spec import ClusterSpec
from orchestrator.wording import (
    changes_text,
    ranking_verdict,
)

if TYPE_CHECKING:
    from orchestrator.analysis.best import Best, Estimate
    from orchestrator.analysis.results import Results

_TURNS = 10


@with_cluster_flags
def best(
    model: ModelPath,
    metric: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Repeat it for the Pareto set of several.")
    ] = None,
    maximize: Maximize = None,
    where: Annotated[
        list[str] | None,
        typer.Option(metavar="CONDITION", help='On options or metrics, such as "size < 1e6".'),
    ] = None,
    count: Annotated[int, typer.Option("-n", min=1, max=1000, metavar="N", help="How many.")] = 10,
    confirm: Annotated[
        bool, typer.Option("--confirm", help="Measure them in turns, with the campaign's [baseline].")
    ] = False,
    turns: Annotated[
        int | None,
        typer.Option(min=2, max=100, metavar="N", help=f"Runs of each to confirm. [default: {_TURNS}]"),
    ] = None,
    campaign: Annotated[
        str | None, typer.Option(metavar="FILE", help="The campaign file, if it has moved.")
    ] = None,
    *,
    cluster: ClusterSpec,
    verbose: Verbose = False,
    as_json: Json = False,
) -> None:
    """Show the best configurations, with their commands."""
    if not confirm and (turns or campaign or cluster != ClusterSpec()):
        raise InputError(
            "--turns, --campaign and hosts", "are for measuring", "Add --confirm, or leave them out."
        )
    from orchestrator.analysis.best import find_best, goals_of, with_fallback, with_ranking
    from orchestrator.analysis.results import Results

    warnings.simplefilter("ignore", UserWarning)  # of values that were never measured: intervals show those
    results = Results.load(model, campaign)
    goals, where = goals_of(results, metric or [], maximize or []), where or results.require
    if confirm and len(goals) > 1:
        remedy = 'Name one, and hold the others with a condition: --where "size < 1e6".'
        raise InputError("--confirm", "ranks by one metric", remedy)
    if confirm:  # an earlier confirmation is no reason not to try again
        results = replace(results, confirmed=None, dropouts={})
    found, confirmed = find_best(results, goals, where, count), None
    if confirm and found.configurations:
        from orchestrator.cli.terminal import Terminal
        from orchestrator.operations.confirm import confirm_best

        stop_on_signals()
        found = with_fallback(results, found, where)
        ranking = confirm_best(results, found, turns or _TURNS, where, cluster, Terminal(verbose))
        found = with_ranking(results, found, ranking)
        found = replace(found, configurations=found.configurations[:count])
        confirmed = {"change": ranking.change, "margin": ranking.margin, "verdict": ranking_verdict(ranking)}
    if as_json:
        print_json({**asdict(found), "confirmed": confirmed})
    else:
        print(printable("\n".join(_lines(results, found, where))))
        if results.origin.commands and len(goals) == 1 and not confirm:
            print("To measure these side by side, add --confirm.")
    raise typer.Exit(0 if found.configurations else 1)


def _lines(results: "Results", best: "Best", where: list[str]) -> Iterator[str]:
    from orchestrator.analysis.best import risk

    aims = " and ".join(
        f"{'highest' if goal == 'max' else 'lowest'} {name}" for name, goal in best.goals.items()
    )
    aims += f" where {' and '.join(where)}" * (bool(where) and where == results.require)
    yield f"The {aims}" + (": none of these is beaten in all of them" if len(best.goals) > 1 else "")
    labelled = [(f"{rank}.", recommendation) for rank, recommendation in enumerate(best.configurations, 1)]
    for label, recommendation in [*labelled, *([("Baseline:", best.baseline)] if best.baseline else [])]:
        figures = (_figure(results, name, one) for name, one in recommendation.metrics.items())
        yield f"\n{label:3} {'; '.join([*figures, *risk(recommendation)])}"
        start = None if recommendation is best.baseline else results.start
        yield f"    {changes_text(recommendation.configuration, start, most=100_000)}"
        yield from (f"    $ {line}" for line in recommendation.commands.values())
    yield ""
    yield from best.notes


def _figure(results: "Results", metric: str, found: "Estimate") -> str:
    from orchestrator.analysis.best import remarks

    said = ", ".join([found.source, *remarks(results, metric, found)])
    return f"{metric} {results.text(metric, found.value)} ({said})"
