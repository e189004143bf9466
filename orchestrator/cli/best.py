"""`perfcamp best`."""

import warnings
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING

from inventory.errors import InputError
from inventory.tables.cells import printable
from orchestrator.answers.best import Best, Estimate, Pick, find_best, interval_text
from orchestrator.answers.contest import Entrant, Outcome
from orchestrator.answers.knowledge import Knowledge
from orchestrator.cli.printing import print_json
from orchestrator.wording import settings

if TYPE_CHECKING:
    from orchestrator.cli.confirm import Confirmation


def print_best(
    path: Path,
    metrics: list[str],
    maximized: list[str],
    where: list[str],
    count: int,
    confirmation: "Confirmation | None",
    as_json: bool,
) -> int:
    """Returns the exit code."""
    warnings.simplefilter("ignore", UserWarning)  # of values that were never measured: intervals show those
    knowledge = Knowledge.load(path, confirmation.campaign if confirmation else None)
    names = [knowledge.metric(name) for name in (*metrics, *maximized)] or [knowledge.metric(None)]
    goals = {name: "max" if name in maximized else knowledge.goal(name) for name in names}
    if confirmation and len(goals) > 1:
        remedy = 'Name one, and hold the others with a condition: --where "size < 1e6".'
        raise InputError("--confirm", "ranks by one metric", remedy)
    best, outcome = find_best(knowledge, goals, where, count), None
    if confirmation:
        configurations = [pick.configuration for pick in best.configurations]
        outcome = confirmation.carry_out(knowledge, configurations, names[0], goals[names[0]], where)
        best = _confirmed(best, outcome)
    if as_json:
        found = outcome and {"change": outcome.change, "margin": outcome.margin, "verdict": outcome.verdict}
        print_json({**asdict(best), "confirmed": found})
    else:
        print(printable("\n".join(_lines(knowledge, best))))
        if knowledge.origin.get("commands") and len(goals) == 1 and not outcome:
            print("To measure these side by side, add --confirm.")
    return 0 if best.configurations else 1


def _confirmed(best: Best, outcome: Outcome) -> Best:
    """In the order of the new runs, and with their values."""

    def measured(pick: Pick, standing: Entrant) -> Pick:
        found = Estimate.of_runs(standing.value, standing.runs, "confirmed")
        return replace(pick, metrics=pick.metrics | {outcome.metric: found})

    picks = [
        measured(next(pick for pick in best.configurations if pick.configuration == one.configuration), one)
        for one in outcome.standings
        if not one.failure
    ]
    failed = [
        f"Left out, since it {one.failure}: {settings(one.configuration)}"
        for one in outcome.standings
        if one.failure
    ]
    usual, standing = best.baseline, outcome.baseline
    is_same = usual and standing and not standing.failure and usual.configuration == standing.configuration
    baseline = measured(usual, standing) if usual and standing and is_same else None
    return replace(
        best, configurations=picks, baseline=baseline, notes=[*failed, *outcome.notes, outcome.verdict]
    )


def _lines(knowledge: Knowledge, best: Best) -> Iterator[str]:
    aims = " and ".join(
        f"{'highest' if goal == 'max' else 'lowest'} {name}" for name, goal in best.goals.items()
    )
    yield f"The {aims}" + (": none of these is beaten in all of them" if len(best.goals) > 1 else "")
    labelled = [(f"{rank}.", pick) for rank, pick in enumerate(best.configurations, 1)]
    for label, pick in [*labelled, *([("Baseline:", best.baseline)] if best.baseline else [])]:
        figures = (_figure(knowledge, name, one) for name, one in pick.metrics.items())
        yield f"\n{label:3} {'; '.join(figures)}"
        yield f"    {settings(pick.configuration, most=100_000)}"
        yield from (f"    $ {line}" for line in pick.commands.values())
    yield ""
    yield from best.notes


def _figure(knowledge: Knowledge, metric: str, found: Estimate) -> str:
    remarks = filter(None, [found.source, interval_text(knowledge, metric, found)])
    return f"{metric} {knowledge.text(metric, found.value)} ({', '.join(remarks)})"
