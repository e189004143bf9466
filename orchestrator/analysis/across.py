"""The best configurations where there are workloads: across all of them, or for each."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from perfcamp.inventory.spaces.options import Configuration
from perfcamp.inventory.spaces.requirements import Requirements
from perfcamp.inventory.spaces.workloads import Workloads
from perfcamp.learners.analysis.losses import losses, overall, typical, value_across
from perfcamp.learners.analysis.optimum import cheapest
from perfcamp.learners.direction import cost_sign
from perfcamp.learners.errors import Floats
from perfcamp.orchestrator.analysis import best as single
from perfcamp.orchestrator.analysis.best import EFFORT, Best, Estimate, OnWorkload, Recommendation, Source
from perfcamp.orchestrator.analysis.results import Results
from perfcamp.orchestrator.wording import settings

_LEAST_EFFORT = 5000
_RISK_COST = 1e6  # more than any two losses differ by


def recommend(
    results: Results,
    goals: Mapping[str, str],
    where: Sequence[str] = (),
    count: int = 10,
    workloads: Workloads | None = None,
) -> Best:
    """Across the workloads, by default all that the conditions leave. For one alone, its own best."""
    workloads = workloads or results.workloads(where)
    if workloads and len(workloads.cases) > 1:
        return _Question(results, goals, where, workloads).answer(count)
    return single.find_best(results, goals, where, count, case=workloads.cases[0] if workloads else None)


def for_each(
    results: Results, goals: Mapping[str, str], where: Sequence[str], count: int, workloads: Workloads
) -> list[Best]:
    effort = _effort_for_each(workloads)
    return [single.find_best(results, goals, where, count, effort, case) for case in workloads.cases]


def with_metrics(results: Results, best: Best, metrics: Sequence[str], workloads: Workloads | None) -> Best:
    """With figures for these metrics too, beside those that it was chosen by."""

    def extended(one: Recommendation) -> Recommendation:
        if not (missing := [name for name in metrics if name not in one.metrics]):
            return one
        if not (workloads and one.workloads):
            return replace(
                one,
                metrics=one.metrics
                | single.recommendations(results, [one.configuration], missing)[0].metrics,
            )
        each = single.recommendations(results, workloads.on_each(one.configuration), missing)
        more = {name: _typical([own.metrics[name] for own in each], workloads) for name in missing}
        return replace(one, metrics=one.metrics | more)

    baseline = best.baseline and extended(best.baseline)
    return replace(best, configurations=list(map(extended, best.configurations)), baseline=baseline)


def joined(answers: Sequence[Best]) -> Best:
    """Those of several workloads as one. Their baselines differ, and so are left out."""
    configurations = [recommendation for answer in answers for recommendation in answer.configurations]
    notes = list(dict.fromkeys(note for answer in answers for note in answer.notes))
    effort = sum(one.looked_at for one in answers), all(one.exhaustive for one in answers)
    return Best(answers[0].goals, configurations, None, *effort, notes)


class _Question:
    """Finds each workload's own best, and then the configurations that lose least against those."""

    def __init__(
        self, results: Results, goals: Mapping[str, str], where: Sequence[str], workloads: Workloads
    ) -> None:
        self._results, self._goals, self._where, self._space = results, goals, where, results.model.space
        self._requirements = Requirements(where, self._space, results.metrics)
        self._metrics = list(dict.fromkeys([*goals, *self._requirements.metrics]))
        self._domain = results.domain.narrowed(self._requirements.on_options)
        self._rows = self._domain.space.row_set
        self._effort = _effort_for_each(workloads)
        own = {metric: [self._own_best(metric, case) for case in workloads.cases] for metric in goals}
        self._own_bests = list(filter(None, own[next(iter(goals))]))
        self._without_best = [
            case for case, *bests in zip(workloads.cases, *own.values(), strict=True) if not all(bests)
        ]
        self._workloads = workloads
        self._bests = {
            metric: single.expected_values(results, metric, list(filter(None, some))).tolist()
            for metric, some in own.items()
            if not self._without_best
        }

    def answer(self, count: int) -> Best:
        results, workloads, space = self._results, self._workloads, self._space
        if self._without_best:
            single.refuse_unmet(results, self._where, is_sure=False)
            workload = settings(self._without_best[0])
            note = f"Nothing is expected to work on {workload}. Leave that workload out with --where."
            return Best(dict(self._goals), [], None, 0, False, [note], workloads.across)
        ranking = results.confirmation(self._goals, self._where, workloads)
        entrants = ranking.entrants if ranking else []
        known = {
            space.key(workloads.on_first(space.configuration(key))) for key in single.known_on(results, {})
        }
        starts = [key for key in sorted(known, key=repr) if self._domain.space.fits_rows(key)]
        found = cheapest(
            self._domain.fixing(workloads.cases[0]), self._costs, starts, count + len(entrants), self._effort
        )
        if not (found.configurations or entrants):
            single.refuse_unmet(results, self._where, found.is_exhaustive)
        entered = [entrant.configuration for entrant in entrants]
        chosen = [entrant.configuration for entrant in entrants if not entrant.failure]
        chosen = [
            *chosen,
            *(configuration for configuration in found.configurations if configuration not in entered),
        ][:count]
        usual = results.origin.baseline
        best = Best(
            dict(self._goals),
            list(map(self._recommendation, chosen)),
            self._recommendation(usual) if usual else None,
            found.looked_at,
            found.is_exhaustive,
            [],
            workloads.across,
            self._own_bests,
        )
        best = single.with_figures(best, ranking) if ranking else best
        said = [*results.standing(ranking), *single.dropouts(ranking)] if ranking else []
        return replace(
            best, notes=[*said, *self._notes(best), *single.notes_on(results, best, self._metrics)]
        )

    def _own_best(self, metric: str, case: Configuration) -> Configuration | None:
        objective = single.objective_of(self._results, {metric: self._goals[metric]}, self._requirements)
        known = single.known_on(self._results, case)
        return next(
            iter(cheapest(self._domain.fixing(case), objective, known, 1, self._effort).configurations), None
        )

    def _costs(self, configurations: Sequence[Configuration]) -> Floats:
        """A configuration must be valid, work, and keep the limits on every workload."""
        results, space, shape = self._results, self._space, (len(configurations), len(self._workloads.cases))
        each = [
            values for configuration in configurations for values in self._workloads.on_each(configuration)
        ]
        *columns, shortfalls = single.objective_of(results, self._goals, self._requirements, False)(each).T
        keys = list(map(space.key, each))
        is_out = [
            key in results.failed
            or key in results.dropouts
            or (
                key not in results.values
                and not (is_admitted and (key in self._rows if self._rows else not space.broken(one)))
            )
            for one, key, is_admitted in zip(each, keys, self._domain.admits(each), strict=True)
        ]
        chances = results.failure_chances(each)
        risks = 0 if chances is None else single.risks_of(chances).reshape(shape).max(axis=1)
        costs = (
            overall(
                losses(column.reshape(shape) * cost_sign(goal), self._bests[metric], goal),
                self._workloads,
            )
            + _RISK_COST * risks
            for column, (metric, goal) in zip(columns, self._goals.items(), strict=True)
        )
        return np.column_stack([*costs, (shortfalls + is_out).reshape(shape).sum(axis=1)])

    def _recommendation(self, configuration: Configuration) -> Recommendation:
        workloads, (metric, goal) = self._workloads, next(iter(self._goals.items()))
        each = single.recommendations(self._results, workloads.on_each(configuration), self._metrics)
        own = losses(
            [_expected(recommendation.metrics[metric]) for recommendation in each], self._bests[metric], goal
        ).clip(0)
        cells = zip(workloads.cases, workloads.weights, each, self._bests[metric], own.tolist(), strict=True)
        chosen = workloads.chosen(each[0].configuration)
        return Recommendation(
            chosen,
            {
                name: self._estimate(name, [recommendation.metrics[name] for recommendation in each])
                for name in self._metrics
            },
            single.commands_of(self._results, chosen),
            None
            if each[0].failure_chance is None
            else max(recommendation.failure_chance or 0 for recommendation in each),
            float(overall(own, workloads)),
            [
                OnWorkload(case, weight, one.metrics, best, loss, one.commands)
                for case, weight, one, best, loss in cells
            ],
        )

    def _estimate(self, metric: str, parts: list[Estimate]) -> Estimate:
        found = _typical(parts, self._workloads)
        if metric not in self._goals:
            return found
        values = list(map(_expected, parts))
        return replace(
            found,
            value=float(value_across(values, self._bests[metric], self._goals[metric], self._workloads)),
        )

    def _notes(self, best: Best) -> Iterator[str]:
        if not best.configurations:
            yield "No configuration suits every workload. --per-workload gives the best for each."
        if self._workloads.is_sample:
            yield f"There are too many workloads, so a sample of {len(self._workloads.cases)} is used."


def _typical(parts: Sequence[Estimate], workloads: Workloads) -> Estimate:
    """Of one estimate for each workload. It counts as predicted if any of them is."""
    source = min((part.source for part in parts), key=list(Source).index)
    return Estimate(float(typical(list(map(_expected, parts)), workloads)), None, None, source)


def _effort_for_each(workloads: Workloads) -> int:
    return max(EFFORT // len(workloads.cases), _LEAST_EFFORT)


def _expected(estimate: Estimate) -> float:
    return estimate.value if estimate.expected is None else estimate.expected
