"""The best configurations by one metric, or the Pareto set of several."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from inventory.errors import InputError, listing
from inventory.spaces.options import Configuration
from learners.analysis.optimum import cheapest
from learners.errors import Floats
from orchestrator.answers.command_lines import command_lines
from orchestrator.answers.knowledge import Knowledge
from orchestrator.answers.wishes import Wishes
from orchestrator.wording import counted

_EFFORT = 40_000  # configurations to predict


@dataclass(frozen=True)
class Estimate:
    """The ends are a prediction's 90% interval, or a measurement's lowest and highest run."""

    value: float
    low: float | None
    high: float | None
    source: str  # predicted, measured, imported or confirmed

    @classmethod
    def of_runs(cls, value: float, runs: Sequence[float], source: str) -> "Estimate":
        return cls(value, min(runs), max(runs), source) if len(runs) > 1 else cls(value, None, None, source)


@dataclass(frozen=True)
class Pick:
    configuration: Configuration
    metrics: dict[str, Estimate]
    commands: dict[str, str]


@dataclass(frozen=True)
class Best:
    goals: dict[str, str]
    configurations: list[Pick]
    baseline: Pick | None
    looked_at: int
    exhaustive: bool
    notes: list[str]


def find_best(
    knowledge: Knowledge,
    goals: Mapping[str, str],
    where: Sequence[str] = (),
    count: int = 10,
    effort: int = _EFFORT,
) -> Best:
    """A configuration that was measured goes by its measurement."""
    wishes = Wishes(where, knowledge.model.space, knowledge.metrics)
    metrics = list(dict.fromkeys([*goals, *wishes.metrics]))

    def judge(configurations: Sequence[Configuration]) -> Floats:
        values = {metric: _values(knowledge, metric, configurations) for metric in metrics}
        shortfalls = [
            wishes.shortfall({**one, **{name: float(values[name][row]) for name in wishes.metrics}})
            if where
            else 0
            for row, one in enumerate(configurations)
        ]
        costs = (values[metric] * (-1 if goal == "max" else 1) for metric, goal in goals.items())
        return np.column_stack([*costs, shortfalls])

    found = cheapest(knowledge.domain.narrowed(wishes.on_options), judge, knowledge.values, count, effort)
    if not found.configurations:
        why = (
            "no configuration meets it" if found.is_exhaustive else "no configuration was found that meets it"
        )
        raise InputError("--where", why, "Loosen it. Times are in seconds, and memory is in bytes.")
    usual = knowledge.origin.get("baseline")
    picks = _picks(knowledge, found.configurations, metrics)
    notes = list(dict.fromkeys(map(knowledge.caveat, metrics)))
    guesses = any(one.source == "predicted" for pick in picks for one in pick.metrics.values())
    if not found.is_exhaustive:
        looked = counted(found.looked_at, "configuration")
        notes.append(f"This is a search, which looked at {looked} and may have missed a better one.")
    if guesses and knowledge.domain.is_tabular and knowledge.domain.space.rows is None:
        notes.append(
            "A table states no constraints. These keep the patterns of its rows, but check that your "
            "program takes them."
        )
    if guesses:
        notes.append("The best of many predictions tends to be too hopeful. Only measuring it settles that.")
    if besides := knowledge.origin.get("besides"):
        notes.append(f"The commands are not all: the campaign also has {listing(besides)}.")
    baseline = _picks(knowledge, [usual], metrics)[0] if usual else None
    return Best(dict(goals), picks, baseline, found.looked_at, found.is_exhaustive, notes)


def _values(knowledge: Knowledge, metric: str, configurations: Sequence[Configuration]) -> Floats:
    keys = map(knowledge.model.space.key, configurations)
    values = np.array([knowledge.values.get(key, {}).get(metric, np.nan) for key in keys], dtype=float)
    if len(unknown := np.flatnonzero(np.isnan(values))):
        values[unknown] = knowledge.model_of(metric).predict(
            [configurations[row] for row in unknown.tolist()], metric
        )
    return values


def _picks(knowledge: Knowledge, configurations: list[Configuration], metrics: Sequence[str]) -> list[Pick]:
    commands, options = knowledge.origin.get("commands"), knowledge.model.space.options
    estimates = {metric: list(_estimates(knowledge, configurations, metric)) for metric in metrics}
    return [
        Pick(
            {name: configuration[name] for name in options},
            {metric: estimates[metric][row] for metric in metrics},
            command_lines(commands, options, configuration) if commands else {},
        )
        for row, configuration in enumerate(configurations)
    ]


def _estimates(knowledge: Knowledge, configurations: list[Configuration], metric: str) -> Iterator[Estimate]:
    keys = list(map(knowledge.model.space.key, configurations))
    unknown = {
        key: one
        for key, one in zip(keys, configurations, strict=True)
        if metric not in knowledge.values.get(key, {})
    }
    wanted = list(unknown.values())
    predictions = knowledge.model_of(metric).predict_with_intervals(wanted, metric) if wanted else []
    predicted = dict(zip(unknown, predictions, strict=True))
    for key in keys:
        if key in predicted:
            yield Estimate(*predicted[key], "predicted")
        else:
            source = "imported" if key in knowledge.imported else "measured"
            yield Estimate.of_runs(float(knowledge.values[key][metric]), knowledge.runs(key, metric), source)


def interval_text(knowledge: Knowledge, metric: str, found: Estimate) -> str:
    if found.low is None or found.high is None:
        return ""
    ends = f"{knowledge.text(metric, found.low)} to {knowledge.text(metric, found.high)}"
    return f"90% interval {ends}" if found.source == "predicted" else f"runs from {ends}"
