"""Putting the order and the figures of a confirmation into an answer."""

import statistics
from collections.abc import Sequence
from dataclasses import replace

from perfcamp.inventory.spaces.options import Configuration
from perfcamp.learners.analysis.losses import losses, overall, typical
from perfcamp.orchestrator.analysis.estimates import Estimate, Source
from perfcamp.orchestrator.analysis.recommendations import Best, Recommendation, notes_on_commands
from perfcamp.orchestrator.analysis.results import Results
from perfcamp.orchestrator.records import Entrant, Ranking
from perfcamp.orchestrator.wording import ranking_verdict, settings


def with_ranking(results: Results, best: Best, ranking: Ranking) -> Best:
    """Only what has just been confirmed, in the order of those runs and with their figures."""
    ranked = [
        next(recommendation for recommendation in best.configurations if _is_of(entrant, recommendation))
        for entrant in ranking.entrants
        if not entrant.failure
    ]
    usual = ranking.baseline
    is_compared = best.baseline and usual and not usual.failure and _is_of(usual, best.baseline)
    notes = [*dropouts(ranking), *notes_on_commands(results), *ranking.notes, ranking_verdict(ranking)]
    confirmed = replace(
        best,
        configurations=ranked,
        baseline=best.baseline if is_compared else None,
        measured=None,
        notes=[*best.cautions, *notes],
    )
    return with_figures(confirmed, ranking)


def with_figures(best: Best, ranking: Ranking) -> Best:
    """Each configuration that the ranking has measured gets those runs' figures, and no others."""

    def confirmed(before: Recommendation, entrants: Sequence[Entrant | None]) -> Recommendation:
        for entrant in entrants:
            if entrant and not entrant.failure and _is_of(entrant, before):
                worked = replace(before, failure_chance=None if before.failure_chance is None else 0.0)
                if ranking.workloads:
                    return _confirmed_across(worked, entrant, ranking)
                runs = {ranking.metric: entrant.runs, **entrant.metrics}
                return replace(worked, metrics={name: _confirmed(runs[name]) for name in runs})
        return before

    # The baseline may be an entrant too. Its runs against the winner are those that the verdict rests on.
    entrants = [ranking.baseline, *ranking.entrants]
    configurations = [confirmed(recommendation, entrants) for recommendation in best.configurations]
    baseline = best.baseline and confirmed(best.baseline, [ranking.baseline])
    return replace(best, configurations=configurations, baseline=baseline)


def dropouts(ranking: Ranking) -> list[str]:
    shown = ranking.workloads.chosen if ranking.workloads else dict
    return [
        on_dropout(shown(entrant.configuration), entrant.failure)
        for entrant in ranking.entrants
        if entrant.failure
    ]


def on_dropout(configuration: Configuration, failure: str) -> str:
    return f"Left out, since it {failure}: {settings(configuration)}"


def _is_of(entrant: Entrant, recommendation: Recommendation) -> bool:
    """A recommendation for several workloads lacks the workload options that its entrant has."""
    return recommendation.configuration.items() <= entrant.configuration.items()


def _confirmed(runs: list[float]) -> Estimate:
    return Estimate.of_runs(statistics.median(runs), runs, Source.CONFIRMED)


def _confirmed_across(before: Recommendation, entrant: Entrant, ranking: Ranking) -> Recommendation:
    assert ranking.workloads
    rows = [{name: _confirmed(runs[name]) for name in before.metrics} for runs in entrant.contexts]
    own = losses([row[ranking.metric].value for row in rows], ranking.bests, ranking.goal).clip(0)
    metrics = {}
    for name in before.metrics:
        value = typical([row[name].value for row in rows], ranking.workloads)
        metrics[name] = Estimate(float(value), None, None, Source.CONFIRMED)
    metrics[ranking.metric] = _confirmed(entrant.runs)
    cells = zip(before.workloads, rows, ranking.bests, own.tolist(), strict=True)
    workloads = [replace(part, metrics=row, best=best, loss=loss) for part, row, best, loss in cells]
    return replace(before, metrics=metrics, loss=float(overall(own, ranking.workloads)), workloads=workloads)
