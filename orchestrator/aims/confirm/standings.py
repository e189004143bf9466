"""A ranking as the status shows it. docs/search.md describes the fields."""

import statistics
from dataclasses import replace
from typing import Any

from perfcamp.inventory.campaigns.definition import Definition
from perfcamp.inventory.spaces.options import Configuration
from perfcamp.learners.analysis.losses import losses, overall
from perfcamp.learners.search.changes import changes
from perfcamp.orchestrator.records import Entrant, Ranking, RunsByMetric


def best_entry(ranking: Ranking, baseline: Configuration | None, is_confirmed: bool) -> dict[str, Any]:
    """The status's `best`. `baseline` is the campaign's, whether or not it has worked."""
    best = entry(ranking.entrants[0], ranking, baseline, is_confirmed)
    if not baseline:
        return best
    if not ranking.baseline or ranking.baseline.failure:
        shown = ranking.workloads.chosen(baseline) if ranking.workloads else baseline
        return best | {"baseline": {"configuration": shown, "value": None}}
    figures = entry(ranking.baseline, ranking, None, is_confirmed)
    best["baseline"] = {
        **{name: value for name, value in figures.items() if name not in ("metric", "range", "confirmed")},
        "change": ranking.change,
        "margin": ranking.margin,
        "is_kept": ranking.keeps_baseline,
        "broken": ranking.baseline_breaks,
    }
    return best


def entry(
    entrant: Entrant, ranking: Ranking, baseline: Configuration | None, is_confirmed: bool
) -> dict[str, Any]:
    configuration, workloads = entrant.configuration, ranking.workloads
    found = {
        "configuration": workloads.chosen(configuration) if workloads else configuration,
        "metric": ranking.metric,
        "value": entrant.value,
        "range": [min(entrant.runs), max(entrant.runs)],
        "runs": len(entrant.runs),
        "confirmed": is_confirmed,
        "metrics": _medians(entrant.metrics),
    }
    if baseline:
        found["changes"] = {name: configuration[name] for name in changes(configuration, baseline)}
    if not workloads:
        return found
    rows = list(map(_medians, entrant.in_each_context))
    lost = losses([row[ranking.metric] for row in rows], ranking.bests, ranking.goal).clip(0)
    cells = zip(workloads.cases, workloads.weights, rows, ranking.bests, lost.tolist(), strict=True)
    return found | {
        "across": workloads.across,
        "loss": float(overall(lost, workloads)),
        "workloads": [
            {"workload": case, "weight": weight, "metrics": row, "best": best, "loss": loss}
            for case, weight, row, best, loss in cells
        ],
    }


def later_best(rankings: list[Ranking], definition: Definition) -> dict[str, Any] | None:
    """A search's `best` by the latest of these that asks the search's own question, and has a winner."""
    goals, workloads = {name: definition.goal(name) for name in definition.learned}, definition.workloads
    where = definition.settings.learn.require
    latest = next(
        (ranking for ranking in reversed(rankings) if ranking.answers(goals, where, workloads)), None
    )
    if not latest or latest.of_search or latest.entrants[0].failure:
        return None
    if workloads and not workloads.are_several:
        latest = replace(latest, workloads=workloads, bests=[latest.entrants[0].value])
    return best_entry(latest, definition.runnable_baseline, is_confirmed=True)


def _medians(runs: RunsByMetric) -> dict[str, float]:
    return {name: statistics.median(values) for name, values in runs.items()}
