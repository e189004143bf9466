"""The best configurations by one metric, or the Pareto set of several."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from agents.statuses import TextEnum
from inventory.errors import InputError, listing
from inventory.spaces.options import Configuration
from learners.analysis.optimum import cheapest
from learners.errors import Floats
from orchestrator.analysis.command_lines import command_lines
from orchestrator.analysis.requirements import Requirements
from orchestrator.analysis.results import Results
from orchestrator.records import Entrant, Ranking
from orchestrator.wording import counted, ranking_verdict, settings

_EFFORT = 40_000  # configurations to predict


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

    @classmethod
    def of_runs(cls, value: float, runs: Sequence[float], source: Source) -> "Estimate":
        low, high = (min(runs), max(runs)) if len(runs) > 1 else (None, None)
        return cls(value, low, high, source, len(runs))


@dataclass(frozen=True)
class Recommendation:
    """A configuration, with its figures and the commands that run it."""

    configuration: Configuration
    metrics: dict[str, Estimate]
    commands: dict[str, str]


@dataclass(frozen=True)
class Best:
    """The answer of `perfcamp best`. Its fields are those of `--json`."""

    goals: dict[str, str]
    configurations: list[Recommendation]
    baseline: Recommendation | None
    looked_at: int
    exhaustive: bool
    notes: list[str]


def find_best(
    results: Results,
    goals: Mapping[str, str],
    where: Sequence[str] = (),
    count: int = 10,
    effort: int = _EFFORT,
) -> Best:
    """A configuration that was measured goes by its runs and the model together."""
    requirements = Requirements(where, results.model.space, results.metrics)
    metrics = list(dict.fromkeys([*goals, *requirements.metrics]))

    def costs_of(configurations: Sequence[Configuration]) -> Floats:
        values = {metric: _values(results, metric, configurations) for metric in metrics}
        shortfalls = [
            requirements.shortfall(
                {**one, **{name: float(values[name][row]) for name in requirements.metrics}}
            )
            if where
            else 0
            for row, one in enumerate(configurations)
        ]
        costs = (values[metric] * (-1 if goal == "max" else 1) for metric, goal in goals.items())
        return np.column_stack([*costs, shortfalls])

    found = cheapest(
        results.domain.narrowed(requirements.on_options), costs_of, results.values, count, effort
    )
    if not found.configurations:
        why = (
            "no configuration meets it" if found.is_exhaustive else "no configuration was found that meets it"
        )
        raise InputError("--where", why, "Loosen it. Times are in seconds, and memory is in bytes.")
    usual = results.origin.baseline
    recommendations = _recommendations(results, found.configurations, metrics)
    notes = list(dict.fromkeys(map(results.caveat, metrics)))
    figures = [one for recommendation in recommendations for one in recommendation.metrics.values()]
    guesses = any(one.source == Source.PREDICTED for one in figures)
    if any(one.expected not in (None, one.value) for one in figures):
        notes.append(
            "A few runs can be lucky, so what was measured is ranked by what is expected of it: "
            "its runs and the model together."
        )
    if not found.is_exhaustive:
        looked = counted(found.looked_at, "configuration")
        notes.append(f"This is a search, which looked at {looked} and may have missed a better one.")
    if guesses and results.domain.is_tabular and results.domain.space.rows is None:
        notes.append(
            "A table states no constraints. These keep the patterns of its rows, but check that your "
            "program takes them."
        )
    if guesses:
        notes.append("The best of many predictions tends to be too hopeful. Only measuring it settles that.")
    if besides := results.origin.besides:
        notes.append(f"The commands are not all: the campaign also has {listing(besides)}.")
    baseline = _recommendations(results, [usual], metrics)[0] if usual else None
    return Best(dict(goals), recommendations, baseline, found.looked_at, found.is_exhaustive, notes)


def goals_of(results: Results, metrics: Sequence[str], maximized: Sequence[str]) -> dict[str, str]:
    """The goal, min or max, for each metric named, or for the first that was learned."""
    names = [results.metric(name) for name in (*metrics, *maximized)] or [results.metric(None)]
    return {name: "max" if name in maximized else results.goal(name) for name in names}


def with_ranking(best: Best, ranking: Ranking) -> Best:
    """In the order of the confirming runs, and with their values."""

    def confirmed(before: Recommendation, entrant: Entrant) -> Recommendation:
        found = Estimate.of_runs(entrant.value, entrant.runs, Source.CONFIRMED)
        return replace(before, metrics=before.metrics | {ranking.metric: found})

    ranked = [
        confirmed(
            next(one for one in best.configurations if one.configuration == entrant.configuration), entrant
        )
        for entrant in ranking.entrants
        if not entrant.failure
    ]
    failed = [
        f"Left out, since it {one.failure}: {settings(one.configuration)}"
        for one in ranking.entrants
        if one.failure
    ]
    usual, entrant, baseline = best.baseline, ranking.baseline, None
    if usual and entrant and not entrant.failure and usual.configuration == entrant.configuration:
        baseline = confirmed(usual, entrant)
    notes = [*failed, *ranking.notes, ranking_verdict(ranking)]
    return replace(best, configurations=ranked, baseline=baseline, notes=notes)


def _values(results: Results, metric: str, configurations: Sequence[Configuration]) -> Floats:
    keys, expected = map(results.model.space.key, configurations), results.expected(metric)
    values = np.array([expected.get(key, np.nan) for key in keys], dtype=float)
    if len(unknown := np.flatnonzero(np.isnan(values))):
        values[unknown] = results.model_of(metric).predict(
            [configurations[row] for row in unknown.tolist()], metric
        )
    return values


def _recommendations(
    results: Results, configurations: list[Configuration], metrics: Sequence[str]
) -> list[Recommendation]:
    commands, options = results.origin.commands, results.model.space.options
    estimates = {metric: list(_estimates(results, configurations, metric)) for metric in metrics}
    return [
        Recommendation(
            {name: configuration[name] for name in options},
            {metric: estimates[metric][row] for metric in metrics},
            command_lines(commands, options, configuration) if commands else {},
        )
        for row, configuration in enumerate(configurations)
    ]


def _estimates(results: Results, configurations: list[Configuration], metric: str) -> Iterator[Estimate]:
    keys = list(map(results.model.space.key, configurations))
    unknown = {
        key: one
        for key, one in zip(keys, configurations, strict=True)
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
        ends = f"{results.text(metric, found.low)} to {results.text(metric, found.high)}"
        said = [f"{said[0]} from {ends}" if said else f"90% interval {ends}"]
    said += ["scaled"] * found.scaled
    expected = results.text(metric, found.value if found.expected is None else found.expected)
    return said + [f"expected {expected}"] * (expected != results.text(metric, found.value))
