"""`perfcamp best`."""

import textwrap
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from perfcamp.inventory.errors import InputError
from perfcamp.inventory.tables.cells import printable
from perfcamp.orchestrator.aims.confirm import CONFIRM_TURNS
from perfcamp.orchestrator.cli.flags import (
    Conditions,
    Json,
    Maximize,
    Minimize,
    ModelPath,
    Verbose,
    with_cluster_flags,
)
from perfcamp.orchestrator.cli.printing import print_json
from perfcamp.orchestrator.cli.signals import stop_on_signals
from perfcamp.orchestrator.clusters.spec import ClusterSpec
from perfcamp.orchestrator.records import Ranking
from perfcamp.orchestrator.wording import (
    aligned,
    changes_text,
    differences,
    loss_text,
    percent,
    ranking_verdict,
    settings,
    try_line,
)

if TYPE_CHECKING:
    from perfcamp.orchestrator.analysis.estimates import Estimate
    from perfcamp.orchestrator.analysis.recommendations import Best, Recommendation
    from perfcamp.orchestrator.analysis.results import Results

_MOST_OPTIONS, _MOST_WORKLOADS = 60, 16  # that are printed in full for each configuration


@with_cluster_flags
def best(
    model: ModelPath,
    metric: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="The metric to optimize. Repeat the flag for a Pareto set."),
    ] = None,
    maximize: Maximize = None,
    minimize: Minimize = None,
    where: Conditions = None,
    baseline: Annotated[
        str | None,
        typer.Option(metavar="CONFIGURATION", help='What to compare with, such as "level=6 threads=1".'),
    ] = None,
    count: Annotated[
        int | None,
        typer.Option(
            "-n",
            min=1,
            max=1000,
            metavar="N",
            help="How many configurations to show. [default: 10, or 3 across workloads]",
        ),
    ] = None,
    per_workload: Annotated[
        bool, typer.Option("--per-workload", help="The best for each workload, and not across them.")
    ] = False,
    across: Annotated[
        str | None,
        typer.Option(metavar="mean|worst", help="Rank by the mean loss over workloads, or the worst."),
    ] = None,
    weight: Annotated[
        list[str] | None, typer.Option(metavar="WORKLOAD=N", help="How much a workload counts. [default: 1]")
    ] = None,
    confirm: Annotated[
        bool, typer.Option("--confirm", help="Measure the best in turns, with the campaign's [baseline].")
    ] = False,
    turns: Annotated[
        int | None,
        typer.Option(
            min=2, max=100, metavar="N", help=f"Runs of each configuration. [default: {CONFIRM_TURNS}]"
        ),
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
        remedy = "Add --confirm, or leave these flags out."
        raise InputError("--turns, --campaign and hosts", "are for measuring", remedy)
    from perfcamp.orchestrator.analysis.estimates import Source
    from perfcamp.orchestrator.analysis.results import Results
    from perfcamp.orchestrator.operations.best import Question, answer_best
    from perfcamp.orchestrator.terminal import live_terminal

    warnings.simplefilter("ignore", UserWarning)  # Intervals already show which values were never measured.
    results = Results.load(model, campaign)
    weights = dict(text.rpartition("=")[::2] for text in weight or ())
    aims = metric or [], maximize or [], minimize or []
    question = Question(*aims, where or [], baseline, count, per_workload, across, weights, confirm, turns)
    if confirm:
        stop_on_signals()
    with live_terminal(verbose) as terminal, terminal.working("measuring" if confirm else "searching"):
        terminal.asks, terminal.retry = True, partial(try_line, campaign or model, flags=cluster.flags)
        answer = answer_best(results, question, cluster, terminal)
    whole = answer.whole
    if as_json:
        pairs = zip(answer.parts, answer.rankings, strict=True)
        each = [{**asdict(part), "confirmed": ranking and _confirmed(ranking)} for part, ranking in pairs]
        print_json({**asdict(whole), "confirmed": None, "per_workload": each} if per_workload else each[0])
    else:
        lines: list[str] = []
        for part in answer.parts:
            lines += _lines(answer.results, part, answer.where)
            if confirm and per_workload:  # each workload has its own verdict
                lines += [*part.notes, ""]
        if not (confirm and per_workload):
            said = {note for part in answer.parts for note in part.cautions}
            lines += [note for note in whole.notes if note not in said]
        print(printable("\n".join(lines)))
        sources = {pick.metrics[name].source for pick in whole.configurations for name in whole.goals}
        if results.origin.commands and len(whole.goals) == 1 and sources - {Source.CONFIRMED} and not confirm:
            print("To measure these configurations side by side, add --confirm.")
    raise typer.Exit(0 if whole.configurations else 1)


def _confirmed(ranking: Ranking) -> dict[str, object]:
    return {"change": ranking.change, "margin": ranking.margin, "verdict": ranking_verdict(ranking)}


def _lines(results: "Results", best: "Best", where: Sequence[str]) -> Iterator[str]:
    from perfcamp.orchestrator.analysis.recommendations import risk

    aims = " and ".join(
        f"{'highest' if goal == 'max' else 'lowest'} {name}" for name, goal in best.goals.items()
    )
    if best.across:
        aims += f" across the workloads, by the {best.across} loss"
    elif best.configurations and (given := results.model.space.workload_names):
        aims += f" for {settings({name: best.configurations[0].configuration[name] for name in given})}"
    if where and where == results.require:
        aims += f" where {' and '.join(where)}"
    if len(best.goals) > 1:
        aims += ": no configuration beats any of these in every metric"
    yield from (f"The {aims}", *best.cautions)
    labelled = [(f"{rank}.", recommendation) for rank, recommendation in enumerate(best.configurations, 1)]
    if best.measured and best.measured not in best.configurations:
        labelled.append(("The best measured:", best.measured))
    for label, recommendation in [*labelled, *([("Baseline:", best.baseline)] if best.baseline else [])]:
        figures = [_figure(results, name, figure) for name, figure in recommendation.metrics.items()]
        if recommendation.loss is not None:
            figures.insert(0, loss_text(recommendation.loss, str(best.across)))
        yield f"\n{label:3} {'; '.join([*figures, *risk(recommendation)])}"
        start = None if recommendation is best.baseline else results.start
        shown = results.shown(recommendation.configuration)
        if len(shown) > _MOST_OPTIONS and label != "1." and best.configurations and not start:
            changes = differences(shown, results.shown(best.configurations[0].configuration))
            yield f"    the first with {settings(changes)}" if changes else "    the first"
        else:
            yield f"    {changes_text(shown, start and results.shown(start))}"
        yield from (f"    $ {line}" for line in recommendation.commands.values())
        if recommendation.workloads:
            yield textwrap.indent(_on_each_workload(results, recommendation), "    ")
    yield ""


def _on_each_workload(results: "Results", recommendation: "Recommendation") -> str:
    metrics, parts = list(recommendation.metrics), recommendation.workloads
    if len(parts) > _MOST_WORKLOADS:
        parts = sorted(parts, key=lambda part: -part.loss)[: _MOST_WORKLOADS // 2]
    rows = (
        [
            settings(part.workload),
            *(f"{results.text(name, own.value)} ({own.source})" for name, own in part.metrics.items()),
            results.text(metrics[0], part.best),
            percent(round(part.loss, 3)),
        ]
        for part in parts
    )
    rest = len(recommendation.workloads) - len(parts)
    more = f"\nand {rest:,} with a smaller loss, which --json lists" if rest else ""
    return aligned(["workload", *metrics, "its own best", "loss"], rows) + more


def _figure(results: "Results", metric: str, found: "Estimate") -> str:
    from perfcamp.orchestrator.analysis.estimates import remarks

    said = ", ".join([found.source, *remarks(results, metric, found)])
    return f"{metric} {results.text(metric, found.value)} ({said})"
