"""The best configurations by one metric, or the Pareto set of several."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property

import numpy as np

from perfcamp.inventory.errors import InputError
from perfcamp.inventory.spaces.options import Configuration
from perfcamp.inventory.spaces.requirements import Requirements
from perfcamp.inventory.spaces.space import Key
from perfcamp.inventory.spaces.workloads import MOST_WORKLOADS, PLAIN, Workloads
from perfcamp.learners.analysis.losses import losses, overall, value_across
from perfcamp.learners.analysis.optimum import Objective, Optimum, cheapest
from perfcamp.learners.direction import cost_sign
from perfcamp.learners.errors import Floats
from perfcamp.learners.progress import steps
from perfcamp.orchestrator.analysis.cautions import cautions
from perfcamp.orchestrator.analysis.confirmed import dropouts, on_dropout, with_figures
from perfcamp.orchestrator.analysis.estimates import Estimate, Source, expected_values, typical_estimate
from perfcamp.orchestrator.analysis.recommendations import (
    Best,
    OnWorkload,
    Recommendation,
    commands_of,
    notes_on_commands,
    recommendations,
)
from perfcamp.orchestrator.analysis.results import Results
from perfcamp.orchestrator.records import Ranking
from perfcamp.orchestrator.wording import counted, settings, some_settings

EFFORT = 40_000  # configurations to predict
_EFFORT_FOR_EACH, _LEAST_EFFORT = 5000, 500  # of a few workloads, and of hundreds
_BATCH = 50_000  # configurations times workloads, to bound the memory
RISKY = 0.2  # the chance of failing from which a configuration ranks behind all that are safer
_RISK_COST = 1e6  # more than any two losses differ by
_WORKLOAD = re.compile(r"workload|input|input_file|data_?set|benchmark|query", re.IGNORECASE)


def goals_of(results: Results, metrics: Sequence[str], stated: Mapping[str, str]) -> dict[str, str]:
    """The goal, min or max, for each metric named. Else for a search's metrics, or the first learned."""
    has_front = results.status and results.status.front
    usual = list(results.model.learners) if has_front else [results.metric(None)]
    names = [results.metric(name) for name in (*metrics, *stated)] or usual
    return {name: stated.get(name) or results.goal(name) for name in names}


def recommend(
    results: Results,
    goals: Mapping[str, str],
    where: Sequence[str] = (),
    count: int = 10,
    workloads: Workloads | None = None,
) -> Best:
    """Across the workloads, by default all that the conditions leave.

    A configuration that was measured goes by its runs and the model together. If the same question has been
    confirmed, the answer starts with that ranking and its figures.
    """
    workloads = workloads or results.workloads(where) or PLAIN
    return _Question(results, goals, where, workloads, _effort_for_each(workloads)).answer(count)


def for_each(
    results: Results, goals: Mapping[str, str], where: Sequence[str], count: int, workloads: Workloads
) -> list[Best]:
    each = (workloads.only([place]) for place in steps(range(len(workloads.cases)), "workload"))
    return [_Question(results, goals, where, own, _effort_for_each(workloads)).answer(count) for own in each]


class _Question:
    """Finds the best configurations on some workloads, which may be a single one or `PLAIN`.

    On several, it first finds each one's own best, and then the configurations that lose least against those.
    """

    def __init__(
        self,
        results: Results,
        goals: Mapping[str, str],
        where: Sequence[str],
        workloads: Workloads,
        effort: int,
    ) -> None:
        self._results, self._goals, self._where, self._space = results, goals, where, results.model.space
        self._requirements = Requirements(where, self._space, results.metrics)
        if self._requirements.relative and not results.origin.baseline:
            remedy = "Add [baseline] to the campaign file, or name it to `perfcamp best` with --baseline."
            raise InputError("--where", "is relative to the baseline, and there is none", remedy)
        self._metrics = list(dict.fromkeys([*goals, *self._requirements.metrics]))
        self._domain = results.domain.narrowed(self._requirements.on_options)
        self._workloads, self._effort = workloads, effort

    def answer(self, count: int) -> Best:
        results, workloads, key_of = self._results, self._workloads, self._space.key
        across = workloads.across if workloads.are_several else None
        for bests in self._own_bests.values():
            if None in bests:
                refuse_unmet(results, self._where, is_sure=False)
                workload = settings(workloads.cases[bests.index(None)])
                note = f"Nothing is expected to work on {workload}. Leave that workload out with --where."
                return Best(dict(self._goals), [], None, 0, False, [note], across)
        ranking = results.confirmation(self._goals, self._where, workloads)
        entrants = ranking.entrants if ranking else []
        costs = self._losses if across else objective_of(results, self._goals, self._requirements)
        found = self._cheapest(workloads, costs, count + len(entrants))
        if not (found.configurations or entrants):
            refuse_unmet(results, self._where, found.is_exhaustive)
        entered = {key_of(entrant.configuration) for entrant in entrants}
        chosen = [entrant.configuration for entrant in entrants if not entrant.failure]
        chosen += [other for other in found.configurations if key_of(other) not in entered]
        usual = results.origin.baseline
        best = Best(
            dict(self._goals),
            self._recommendations(chosen[:count]),
            self._recommendations([workloads.on_first(usual)])[0] if usual else None,
            found.looked_at,
            found.is_exhaustive,
            [],
            across,
            list(filter(None, self._own_bests.get(self._metrics[0], ()))) or (),
            front_size=found.front_size,
        )
        if ranking:
            best = with_figures(best, ranking)
        if best.configurations and best.configurations[0].is_predicted:
            best = replace(best, measured=self._best_measured(costs))
        first = list(cautions(results, best, workloads.cases[0]))
        notes = [*first, *self._notes(best, ranking), *notes_on(results, best, self._metrics)]
        return replace(best, notes=notes, cautions=first)

    def _best_measured(self, costs: Objective) -> Recommendation | None:
        """By the first metric, of those that were measured on every workload and keep the limits."""
        space, workloads, values = self._space, self._workloads, self._results.values
        measured = [
            configuration
            for configuration in map(space.configuration, self._results.working_on(workloads.cases[0]))
            if all(space.key(own) in values for own in workloads.on_each(configuration))
        ]
        table = costs(measured) if measured else np.zeros((0, 1))
        allowed = [measured[row] for row in np.argsort(table[:, 0]).tolist() if not table[row, -1]]
        return next(iter(self._recommendations(allowed[:1])), None)

    def _cheapest(self, workloads: Workloads, costs: Objective, count: int) -> Optimum:
        """The search starts from what has been measured on any of these workloads."""
        space, first = self._space, workloads.cases[0]
        starts, working_on = list(self._results.working_on(first)), self._results.working_on
        others = [space.configuration(key) for case in workloads.cases[1:] for key in working_on(case)]
        if workloads.are_several:
            others += filter(None, self._own_bests[self._metrics[0]])
        starts += filter(self._domain.space.fits_rows, (space.key(other | first) for other in others))
        domain = self._domain.fixing(first) if first else self._domain
        return cheapest(domain, costs, list(dict.fromkeys(starts)), count, self._effort)

    @cached_property
    def _own_bests(self) -> dict[str, list[Configuration | None]]:
        """By metric, the best configuration on each workload. It is empty for a single workload."""
        places = range(len(self._workloads.cases))
        metrics = self._goals if self._workloads.are_several else ()
        return {name: [self._own_best(name, at) for at in steps(places, "workload")] for name in metrics}

    @cached_property
    def _bests(self) -> dict[str, list[float]]:
        return {
            metric: expected_values(self._results, metric, list(filter(None, bests))).tolist()
            for metric, bests in self._own_bests.items()
        }

    def _own_best(self, metric: str, place: int) -> Configuration | None:
        costs = objective_of(self._results, {metric: self._goals[metric]}, self._requirements)
        return next(iter(self._cheapest(self._workloads.only([place]), costs, 1).configurations), None)

    def _losses(self, configurations: Sequence[Configuration]) -> Floats:
        size = max(_BATCH // len(self._workloads.cases), 1)
        starts = range(0, len(configurations), size)
        return np.vstack([self._losses_at_once(configurations[start : start + size]) for start in starts])

    def _losses_at_once(self, configurations: Sequence[Configuration]) -> Floats:
        """A configuration must be valid, work, and keep the limits on every workload."""
        results, space, workloads = self._results, self._space, self._workloads
        shape = len(configurations), len(workloads.cases)
        each = [values for configuration in configurations for values in workloads.on_each(configuration)]
        *columns, shortfalls = objective_of(results, self._goals, self._requirements, False)(each).T
        rows = self._domain.space.row_set

        def is_out(configuration: Configuration, is_admitted: bool) -> bool:
            if (key := space.key(configuration)) in results.failed or key in results.dropouts:
                return True
            if key in results.values:
                return False
            return not (is_admitted and (key in rows if rows else not space.broken(configuration)))

        shortfalls = shortfalls + list(map(is_out, each, self._domain.admits(each)))
        chances = results.failure_chances(each)
        risks = 0 if chances is None else risks_of(chances).reshape(shape).max(axis=1)
        costs = []
        for column, (metric, goal) in zip(columns, self._goals.items(), strict=True):
            lost = losses(column.reshape(shape) * cost_sign(goal), self._bests[metric], goal)
            costs.append(overall(lost, workloads) + _RISK_COST * risks)
        return np.column_stack([*costs, shortfalls.reshape(shape).sum(axis=1)])

    def _recommendations(self, configurations: list[Configuration]) -> list[Recommendation]:
        if self._workloads.are_several:
            return list(map(self._folded, configurations))
        return recommendations(self._results, configurations, self._metrics)

    def _folded(self, configuration: Configuration) -> Recommendation:
        workloads, (metric, goal) = self._workloads, next(iter(self._goals.items()))
        parts = recommendations(self._results, workloads.on_each(configuration), self._metrics)
        bests = self._bests[metric]
        lost = losses([part.metrics[metric].ranked_value for part in parts], bests, goal).clip(0)
        cells = zip(workloads.cases, workloads.weights, parts, bests, lost.tolist(), strict=True)
        chosen = workloads.chosen(parts[0].configuration)
        return Recommendation(
            chosen,
            {name: self._estimate(name, [part.metrics[name] for part in parts]) for name in self._metrics},
            commands_of(self._results, chosen),
            max((part.failure_chance for part in parts if part.failure_chance is not None), default=None),
            float(overall(lost, workloads)),
            [
                OnWorkload(case, weight, part.metrics, best, loss, part.commands)
                for case, weight, part, best, loss in cells
            ],
        )

    def _estimate(self, metric: str, parts: list[Estimate]) -> Estimate:
        if metric not in self._goals:
            return typical_estimate(parts, self._workloads)
        values = [part.ranked_value for part in parts]
        value = value_across(values, self._bests[metric], self._goals[metric], self._workloads)
        return replace(typical_estimate(parts, self._workloads), value=float(value))

    def _notes(self, best: Best, ranking: Ranking | None) -> Iterator[str]:
        failed = [
            on_dropout(self._space.configuration(key), why) for key, why in self._results.dropouts.items()
        ]
        if ranking:
            yield from (*self._results.standing(ranking), *ranking.notes)
        yield from dict.fromkeys([*(dropouts(ranking) if ranking else ()), *failed])
        if self._workloads.are_several and not best.configurations:
            yield "No configuration suits every workload. --per-workload gives the best for each."
        if self._workloads.are_several and self._workloads.is_sample:
            yield f"There are too many workloads, so a sample of {len(self._workloads.cases):,} is used."
        for own in () if ranking else self._results.rankings:
            if own.of_search and own.workloads and len(own.workloads.cases) < len(self._workloads.cases):
                winner = some_settings(own.workloads.chosen(own.entrants[0].configuration))
                yield f"On its sample of {len(own.workloads.cases)} workloads, the search confirmed {winner}."
        if self._requirements.relative and best.baseline and best.baseline.is_predicted:
            yield "The baseline was not measured, so the limit is relative to its prediction."
        if best.front_size > len(best.configurations):
            yield (
                f"The front has {best.front_size:,} configurations, and these {len(best.configurations):,} "
                "are spread along it. For more, raise -n."
            )


def with_fallback(results: Results, best: Best, where: Sequence[str]) -> Best:
    """With the best measured configuration that keeps the limits on metrics, if it has only predictions.

    The best predictions lie right at a limit, and all of them may turn out to break it.
    """
    is_limited = Requirements(where, results.model.space, results.metrics).metrics
    if (
        best.across
        or not (is_limited and best.measured)
        or not all(pick.is_predicted for pick in best.configurations)
    ):
        return best
    return replace(best, configurations=[*best.configurations, best.measured])


def refuse_unmet(results: Results, where: Sequence[str], is_sure: bool) -> None:
    """Nothing has been found. That is an error if the user's own conditions are the cause."""
    if where and list(where) != results.require:
        subject = "no configuration" if is_sure else "the search found no configuration that"
        remedy = "Loosen the condition. Times are in seconds, and memory is in bytes."
        raise InputError("--where", f"{subject} meets the condition", remedy)


def risks_of(failure_chances: Floats) -> Floats:
    """The chances that are high enough to lower a configuration's rank. The others become 0."""
    return np.where(failure_chances < RISKY, 0, failure_chances)


def baseline_figures(results: Results, requirements: Requirements, case: Configuration) -> dict[str, float]:
    """For the limits that are relative to the baseline, on this workload. They may be predictions."""
    if not (requirements.relative and (usual := results.baseline_on(case))):
        return {}
    if (key := results.model.space.key(usual)) in results.failed and key not in results.values:
        raise InputError("--where", "is relative to the baseline, which has failed", "Give a fixed limit.")
    return requirements.of_baseline(
        {name: float(expected_values(results, name, [usual])[0]) for name in requirements.relative}
    )


def objective_of(
    results: Results, goals: Mapping[str, str], requirements: Requirements, minds_risk: bool = True
) -> Objective:
    metrics = list(dict.fromkeys([*goals, *requirements.metrics]))
    space = results.model.space

    @cache
    def penalty(metric: str) -> float:
        """For risk. It is larger than the difference between any two predictions."""
        return 1e6 * (max(map(abs, results.expected(metric).values())) or 1)

    @cache
    def of_baseline(case: Key) -> dict[str, float]:
        return baseline_figures(results, requirements, dict(zip(space.workload_names, case, strict=True)))

    def shortfall(configuration: Configuration, figures: Mapping[str, float]) -> float:
        usual = of_baseline(tuple(configuration[name] for name in space.workload_names))
        return requirements.shortfall({**configuration, **figures, **usual})

    def costs_of(configurations: Sequence[Configuration]) -> Floats:
        values = {metric: expected_values(results, metric, configurations) for metric in metrics}
        shortfalls = np.zeros(len(configurations))
        for row, configuration in enumerate(configurations if requirements.are_any else ()):
            figures = {name: float(values[name][row]) for name in requirements.metrics}
            shortfalls[row] = shortfall(configuration, figures)
        costs = {name: values[name] * cost_sign(goal) for name, goal in goals.items()}
        if minds_risk and (chances := results.failure_chances(configurations)) is not None:
            costs = {name: own + risks_of(chances) * penalty(name) for name, own in costs.items()}
        return np.column_stack([*costs.values(), shortfalls])

    return costs_of


def notes_on(results: Results, best: Best, metrics: Sequence[str]) -> Iterator[str]:
    figures = [figure for recommendation in best.configurations for figure in recommendation.metrics.values()]
    guesses = any(figure.source == Source.PREDICTED for figure in figures)
    if not figures:
        broke = " or breaks a limit" if results.require else ""
        yield f"Every configuration that could be recommended has failed{broke}."
    yield from dict.fromkeys(map(results.caveat, metrics))
    yield from results.doubts(metrics)
    if len({figure.source == Source.CONFIRMED for figure in figures}) > 1:
        yield "Confirmed configurations come first. They were measured at another time than the rest."
    if any(figure.runs and figure.expected not in (None, figure.value) for figure in figures):
        yield (
            "A few runs can be lucky, so a measured configuration is ranked by its expected value, which "
            "combines its runs with the model's prediction."
        )
    if results.model.failed and not results.model.complete:
        yield f"Configurations with a chance of failing of {RISKY:.0%} or more are ranked last."
    if not best.exhaustive:
        looked = counted(best.looked_at, "configuration")
        yield f"The space is too large to list. Only {looked} were predicted, so a better one may exist."
    if guesses and results.domain.is_tabular and results.domain.space.rows is None:
        yield (
            "A table states no constraints. These configurations follow the patterns in its rows, but "
            "check that your program accepts them."
        )
    if guesses:
        yield "The best of many predictions tends to be optimistic. Measure the configuration to be sure."
    yield from notes_on_commands(results)
    space = results.model.space
    for name in () if space.workload_names else filter(_WORKLOAD.fullmatch, space.options):
        yield (
            f"If {name} is a workload and not yours to choose, this answer only finds the easiest {name}. "
            "Mark it with workload = true in the campaign file, or for a table with `perfcamp learn "
            f"--workload {name}`."
        )


def _effort_for_each(workloads: Workloads) -> int:
    count = len(workloads.cases)
    return max(
        EFFORT // count, min(_EFFORT_FOR_EACH * MOST_WORKLOADS // count, _EFFORT_FOR_EACH), _LEAST_EFFORT
    )
