"""The best configurations by one metric, or the Pareto set of several."""

import re
import statistics
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from perfcamp.agents.statuses import TextEnum
from perfcamp.inventory.campaigns.command_lines import command_lines
from perfcamp.inventory.errors import InputError, listing
from perfcamp.inventory.spaces.options import Configuration
from perfcamp.inventory.spaces.requirements import Requirements
from perfcamp.inventory.spaces.space import Key
from perfcamp.inventory.spaces.workloads import Workloads
from perfcamp.inventory.tables.cells import unguarded, write_cell
from perfcamp.inventory.tables.tools.hyperfine import filled
from perfcamp.learners.analysis.losses import losses, overall, typical
from perfcamp.learners.analysis.optimum import Objective, cheapest
from perfcamp.learners.direction import cost_sign
from perfcamp.learners.errors import Floats
from perfcamp.orchestrator.analysis.results import Results
from perfcamp.orchestrator.records import Entrant, Ranking
from perfcamp.orchestrator.wording import chance, counted, ranking_verdict, settings

EFFORT = 40_000  # configurations to predict
_WORKLOAD = re.compile(r"workload|input|input_file|data_?set|benchmark|query", re.IGNORECASE)
RISKY = 0.2  # the chance of failing from which a configuration ranks behind all that are safer


class Source(TextEnum):
    """Where a figure comes from."""

    PREDICTED = "predicted"
    MEASURED = "measured"
    IMPORTED = "imported"
    CONFIRMED = "confirmed"


@dataclass(frozen=True)
class Estimate:
    """One metric of one configuration, and where the figure comes from.

    The ends are a prediction's 90% interval, or a measurement's lowest and highest run. `expected` is
    what a measurement is ranked by: its runs and the model together.
    """

    value: float
    low: float | None
    high: float | None
    source: Source
    runs: int = 0
    scaled: bool = False  # corrected for a host's speed, or for the scale of an imported file
    expected: float | None = None

    @property
    def ranked_value(self) -> float:
        return self.value if self.expected is None else self.expected

    @classmethod
    def of_runs(cls, value: float, runs: Sequence[float], source: Source) -> "Estimate":
        low, high = (min(runs), max(runs)) if len(runs) > 1 else (None, None)
        return cls(value, low, high, source, len(runs))


@dataclass(frozen=True)
class OnWorkload:
    """How a configuration does on one workload. `best` and `loss` are of the first metric."""

    workload: Configuration
    weight: float
    metrics: dict[str, Estimate]
    best: float  # that any configuration has there
    loss: float
    commands: dict[str, str]


@dataclass(frozen=True)
class Recommendation:
    """A configuration, with its figures and the commands that run it."""

    configuration: Configuration
    metrics: dict[str, Estimate]
    commands: dict[str, str]
    failure_chance: float | None = None  # None if no configuration has ever failed
    loss: float | None = None  # across the workloads, if it is for several
    workloads: Sequence[OnWorkload] = ()


@dataclass(frozen=True)
class Best:
    """The answer of `perfcamp best`. Its fields are those of `--json`."""

    goals: dict[str, str]
    configurations: list[Recommendation]
    baseline: Recommendation | None
    looked_at: int
    exhaustive: bool
    notes: list[str]
    across: str | None = None  # "mean" or "worst", if it is for several workloads
    own_bests: Sequence[Configuration] = ()  # of each of them


def find_best(
    results: Results,
    goals: Mapping[str, str],
    where: Sequence[str] = (),
    count: int = 10,
    effort: int = EFFORT,
    case: Configuration | None = None,
) -> Best:
    """A configuration that was measured goes by its runs and the model together.

    If the same question has been confirmed, the answer starts with that ranking and its figures.
    With workloads, `case` is the one that it is for.
    """
    requirements, space = Requirements(where, results.model.space, results.metrics), results.model.space
    metrics, case = list(dict.fromkeys([*goals, *requirements.metrics])), case or {}
    ranking = results.confirmation(goals, where, Workloads([case], [1.0]))
    entrants = ranking.entrants if ranking else []
    domain = results.domain.narrowed(requirements.on_options)
    domain, known = domain.fixing(case) if case else domain, known_on(results, case)
    found = cheapest(domain, objective_of(results, goals, requirements), known, count + len(entrants), effort)
    if not (found.configurations or entrants):
        refuse_unmet(results, where, found.is_exhaustive)
    entered = {space.key(entrant.configuration) for entrant in entrants}
    leaders = [entrant.configuration for entrant in entrants if not entrant.failure]
    chosen = [
        *leaders,
        *(configuration for configuration in found.configurations if space.key(configuration) not in entered),
    ][:count]
    usual = results.origin.baseline and results.origin.baseline | case
    baseline = recommendations(results, [usual], metrics)[0] if usual else None
    best = Best(
        dict(goals),
        recommendations(results, chosen, metrics),
        baseline,
        found.looked_at,
        found.is_exhaustive,
        [],
    )
    best = with_figures(best, ranking) if ranking else best
    failures = {
        space.key(entrant.configuration): entrant.failure for entrant in entrants if entrant.failure
    } | results.dropouts
    dropped = [on_dropout(space.configuration(key), failure) for key, failure in failures.items()]
    if ranking:
        dropped = [*results.standing(ranking), *ranking.notes, *dropped]
    return replace(best, notes=[*dropped, *notes_on(results, best, metrics)])


def known_on(results: Results, case: Configuration) -> list[Key]:
    """The measured configurations of a workload that may be recommended."""
    places = [(place, case[name]) for place, name in enumerate(results.model.space.options) if name in case]
    working = (key for key in results.values if key not in results.failed and key not in results.dropouts)
    return [key for key in working if all(key[place] == value for place, value in places)]


def refuse_unmet(results: Results, where: Sequence[str], is_sure: bool) -> None:
    """Nothing has been found. That is an error if the user's own conditions are the cause."""
    if where and list(where) != results.require:
        why = (
            "no configuration meets the condition"
            if is_sure
            else "the search found no configuration that meets the condition"
        )
        raise InputError(
            "--where", why, "Loosen the condition. Times are in seconds, and memory is in bytes."
        )


def with_fallback(results: Results, best: Best, where: Sequence[str]) -> Best:
    """With the best measured configuration that keeps the limits on metrics, if it has only predictions.

    The best predictions lie right at a limit, and all of them may turn out to break it.
    """
    requirements, space = Requirements(where, results.model.space, results.metrics), results.model.space
    if (
        best.across
        or not requirements.metrics
        or any(
            space.key(recommendation.configuration) in results.values
            for recommendation in best.configurations
        )
    ):
        return best
    case = {name: best.configurations[0].configuration[name] for name in space.workload_names}
    if not (measured := list(map(space.configuration, known_on(results, case)))):
        return best
    costs = objective_of(results, best.goals, requirements)(measured)
    allowed = [measured[row] for row in np.argsort(costs[:, 0]).tolist() if not costs[row, -1]]
    fallback = recommendations(results, allowed[:1], [*best.goals, *requirements.metrics])
    return replace(best, configurations=[*best.configurations, *fallback])


def risks_of(failure_chances: Floats) -> Floats:
    """The chances that are high enough to lower a configuration's rank. The others become 0."""
    return np.where(failure_chances < RISKY, 0, failure_chances)


def objective_of(
    results: Results, goals: Mapping[str, str], requirements: Requirements, minds_risk: bool = True
) -> Objective:
    metrics = list(dict.fromkeys([*goals, *requirements.metrics]))
    # More than any two predictions differ by.
    penalties = {name: 1e6 * (max(map(abs, results.expected(name).values())) or 1) for name in goals}

    def costs_of(configurations: Sequence[Configuration]) -> Floats:
        values = {metric: expected_values(results, metric, configurations) for metric in metrics}
        shortfalls = [
            requirements.shortfall(
                {**configuration, **{name: float(values[name][row]) for name in requirements.metrics}}
            )
            for row, configuration in enumerate(configurations)
        ]
        chances = results.failure_chances(configurations) if minds_risk else None
        risks = 0 if chances is None else risks_of(chances)
        costs = (values[name] * cost_sign(goal) + risks * penalties[name] for name, goal in goals.items())
        return np.column_stack([*costs, shortfalls])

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
    if any(figure.expected not in (None, figure.value) for figure in figures):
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
    yield from _on_commands(results)
    for name in (
        () if results.model.space.workload_names else filter(_WORKLOAD.fullmatch, results.model.space.options)
    ):
        yield (
            f"If {name} is a workload and not yours to choose, this answer only finds the easiest {name}. "
            "Mark it with workload = true in the campaign file, or for a table with `perfcamp learn "
            f"--workload {name}`."
        )


def _on_commands(results: Results) -> list[str]:
    besides = results.origin.besides
    return (
        [f"The commands shown are incomplete: the campaign also has {listing(besides)}."] if besides else []
    )


def on_dropout(configuration: Configuration, failure: str) -> str:
    return f"Left out, since it {failure}: {settings(configuration)}"


def goals_of(results: Results, metrics: Sequence[str], maximized: Sequence[str]) -> dict[str, str]:
    """The goal, min or max, for each metric named. Else for a search's metrics, or the first learned."""
    usual = (
        list(results.model.learners) if results.status and results.status.front else [results.metric(None)]
    )
    names = [results.metric(name) for name in (*metrics, *maximized)] or usual
    return {name: "max" if name in maximized else results.goal(name) for name in names}


def with_ranking(results: Results, best: Best, ranking: Ranking) -> Best:
    """Only what has just been confirmed, in the order of those runs and with their figures."""
    ranked = [
        next(recommendation for recommendation in best.configurations if _is_of(entrant, recommendation))
        for entrant in ranking.entrants
        if not entrant.failure
    ]
    usual = ranking.baseline
    is_compared = best.baseline and usual and not usual.failure and _is_of(usual, best.baseline)
    notes = [*dropouts(ranking), *_on_commands(results), *ranking.notes, ranking_verdict(ranking)]
    confirmed = replace(
        best, configurations=ranked, baseline=best.baseline if is_compared else None, notes=notes
    )
    return with_figures(confirmed, ranking)


def dropouts(ranking: Ranking) -> list[str]:
    shown = ranking.workloads.chosen if ranking.workloads else dict
    return [
        on_dropout(shown(entrant.configuration), entrant.failure)
        for entrant in ranking.entrants
        if entrant.failure
    ]


def _is_of(entrant: Entrant, recommendation: Recommendation) -> bool:
    """One for several workloads names none."""
    return recommendation.configuration.items() <= entrant.configuration.items()


def with_figures(best: Best, ranking: Ranking) -> Best:
    """Each configuration that the ranking has measured gets those runs' figures, and no others."""

    def confirmed(before: Recommendation, entrants: Sequence[Entrant | None]) -> Recommendation:
        for entrant in entrants:
            if entrant and not entrant.failure and _is_of(entrant, before):
                if ranking.workloads:
                    return _confirmed_across(before, entrant, ranking)
                metrics = {
                    name: _confirmed(runs)
                    for name, runs in {ranking.metric: entrant.runs, **entrant.metrics}.items()
                }
                return replace(before, metrics=metrics, failure_chance=before.failure_chance and 0.0)
        return before

    # The baseline may be an entrant too. Its runs against the winner are those that the verdict rests on.
    return replace(
        best,
        configurations=[
            confirmed(recommendation, [ranking.baseline, *ranking.entrants])
            for recommendation in best.configurations
        ],
        baseline=best.baseline and confirmed(best.baseline, [ranking.baseline]),
    )


def _confirmed(runs: list[float]) -> Estimate:
    return Estimate.of_runs(statistics.median(runs), runs, Source.CONFIRMED)


def _confirmed_across(before: Recommendation, entrant: Entrant, ranking: Ranking) -> Recommendation:
    assert ranking.workloads
    rows = [{name: _confirmed(runs[name]) for name in before.metrics} for runs in entrant.contexts]
    own = losses([row[ranking.metric].value for row in rows], ranking.bests, ranking.goal).clip(0)
    others = {
        name: Estimate(
            float(typical([row[name].value for row in rows], ranking.workloads)), None, None, Source.CONFIRMED
        )
        for name in before.metrics
    }
    return replace(
        before,
        metrics=others | {ranking.metric: _confirmed(entrant.runs)},
        failure_chance=before.failure_chance and 0.0,
        loss=float(overall(own, ranking.workloads)),
        workloads=[
            replace(one, metrics=row, best=best, loss=loss)
            for one, row, best, loss in zip(before.workloads, rows, ranking.bests, own.tolist(), strict=True)
        ],
    )


def expected_values(results: Results, metric: str, configurations: Sequence[Configuration]) -> Floats:
    keys, expected = map(results.model.space.key, configurations), results.expected(metric)
    values = np.array([expected.get(key, np.nan) for key in keys], dtype=float)
    if len(unknown := np.flatnonzero(np.isnan(values))):
        values[unknown] = results.model_of(metric).predict(
            [configurations[row] for row in unknown.tolist()], metric
        )
    return values


def recommendations(
    results: Results, configurations: list[Configuration], metrics: Sequence[str]
) -> list[Recommendation]:
    options, chances = results.model.space.options, results.failure_chances(configurations)
    estimates = {metric: list(_estimates(results, configurations, metric)) for metric in metrics}
    return [
        Recommendation(
            {name: configuration[name] for name in options},
            {metric: estimates[metric][row] for metric in metrics},
            commands_of(results, configuration),
            None if chances is None else float(chances[row]),
        )
        for row, configuration in enumerate(configurations)
    ]


def commands_of(results: Results, configuration: Configuration) -> dict[str, str]:
    """A table of hyperfine's has the option `command`, whose values have placeholders for the others."""
    if commands := results.origin.commands:
        return command_lines(commands, results.model.space.options, configuration)
    if not (results.model.tabular and isinstance(template := configuration.get("command"), str)):
        return {}
    line = filled(template, {name: unguarded(write_cell(value)) for name, value in configuration.items()})
    return {"run": line} if line != template else {}


def _estimates(results: Results, configurations: list[Configuration], metric: str) -> Iterator[Estimate]:
    keys = list(map(results.model.space.key, configurations))
    unknown = {
        key: configuration
        for key, configuration in zip(keys, configurations, strict=True)
        if metric not in results.values.get(key, {})
    }
    wanted = list(unknown.values())
    predictions = results.model_of(metric).predict_with_intervals(wanted, metric) if wanted else []
    predicted = dict(zip(unknown, predictions, strict=True))
    for key in keys:
        if key in predicted:
            yield Estimate(*predicted[key], Source.PREDICTED)
        elif key in results.imported:
            value = float(results.values[key][metric])
            yield Estimate(value, None, None, Source.IMPORTED, scaled=True, expected=value)
        else:
            found = Estimate.of_runs(
                float(results.values[key][metric]), results.runs(key, metric), Source.MEASURED
            )
            yield replace(
                found, scaled=results.is_scaled(key, metric), expected=float(results.expected(metric)[key])
            )


def remarks(results: Results, metric: str, found: Estimate) -> list[str]:
    """What a figure rests on, in words."""
    said = [counted(found.runs, "run")] if found.runs else []
    if found.low is not None and found.high is not None:
        low, high = results.text(metric, found.low), results.text(metric, found.high)
        spread = f"of {low} each" if low == high else f"from {low} to {high}"
        said = [f"{said[0]} {spread}" if said else f"90% interval {low} to {high}"]
    if found.scaled:
        said.append("scaled")
    expected = results.text(metric, found.ranked_value)
    return said + ([f"expected {expected}"] if expected != results.text(metric, found.value) else [])


def risk(recommendation: Recommendation, wording: str = "chance of failing {}") -> list[str]:
    """Its chance of failing in these words, unless it is known to work or nothing has ever failed."""
    if recommendation.failure_chance is None or (
        not recommendation.failure_chance
        and all(figure.source != Source.PREDICTED for figure in recommendation.metrics.values())
    ):
        return []
    return [wording.format(chance(recommendation.failure_chance))]
