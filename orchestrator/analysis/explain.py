"""Which options matter, by how much, and together with which others."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from perfcamp.inventory.errors import InputError
from perfcamp.inventory.spaces.options import Configuration, Value
from perfcamp.inventory.spaces.workloads import Workloads
from perfcamp.inventory.tables.settings import read_pairs, read_settings
from perfcamp.learners.analysis.difference import contributions
from perfcamp.learners.analysis.effects import Effect, EffectEstimator, Interaction, WorkloadEffect
from perfcamp.learners.analysis.losses import typical
from perfcamp.learners.errors import Floats
from perfcamp.learners.growth.extrapolation import Growth
from perfcamp.orchestrator.analysis.best import recommend
from perfcamp.orchestrator.analysis.results import Results
from perfcamp.orchestrator.wording import percent, value_text

_LEAST_SHARE, _MOST_SHARE = 0.01, 0.05
_ANYWHERE = 4  # times the threshold, which an option that does not matter exceeds in hardly any configuration
_INTERACTIONS = 10
_LEAST_SPREAD = 0.05  # between workloads, for an effect to depend on them
_GROWING = 1.0  # the share by which a number must change the metric for its growth law to be sought


@dataclass(frozen=True)
class Explanation:
    """The answer of `perfcamp explain`. Its fields are those of `--json`."""

    metric: str
    typical: float  # the median prediction
    threshold: float  # the share of a prediction below which an effect is not told from the model's error
    effects: list[Effect]
    interactions: list[Interaction]
    irrelevant: list[str]
    unknown: list[str]  # never varied, or never alone
    by_workload: list[WorkloadEffect]  # the options whose effect depends on the workload
    growth: list[Growth]  # the laws by which the metric goes on beyond the measured numbers


def explain(results: Results, metric: str) -> Explanation:
    model = results.model_of(metric)
    predict = partial(model.predict, metric=metric)
    estimator = EffectEstimator(results.domain, predict)
    threshold = min(max((results.error(metric) or 0) / 2, _LEAST_SHARE), _MOST_SHARE)
    columns = zip(model.space.options, zip(*model.measured, strict=True), strict=True)
    varied = {name for name, cells in columns if len(set(cells) - {None}) > 1}
    effects = {effect.option: effect for effect in estimator.effects() if effect.option in varied}
    large = [
        effect
        for effect in effects.values()
        if effect.share >= threshold or effect.largest_share >= _ANYWHERE * threshold
    ]
    median = float(
        np.median(
            predict(estimator.pool) if estimator.pool else [row[metric] for row in model.measured.values()]
        )
    )
    # In the metric's unit, every effect grows with the workload. `by_workload` goes by shares instead.
    chosen = [effect for effect in large if effect.option not in model.space.workload_names]
    interactions = [
        effect for effect in estimator.interactions(chosen) if abs(effect.extra) >= threshold * abs(median)
    ]
    workloads = results.workloads()
    least = max(2 * threshold, _LEAST_SPREAD)
    by_workload = estimator.by_workload(workloads.cases) if workloads and len(workloads.cases) > 1 else []
    by_workload = [effect for effect in by_workload if effect.option in varied and effect.spread >= least]
    numbers = [
        effect.option
        for effect in large
        if effect.share >= _GROWING and model.space.options[effect.option].kind == "number"
    ]
    matter = {effect.option for effect in large} | {effect.option for effect in by_workload}
    return Explanation(
        metric,
        median,
        threshold,
        large,
        interactions[:_INTERACTIONS],
        [name for name in model.space.options if name in effects and name not in matter],
        [
            name
            for name, option in model.space.options.items()
            if name not in effects and len(option.values) > 1
        ],
        by_workload,
        model.laws_of(numbers, metric) if numbers else [],
    )


def irrelevance(results: Results, explanation: Explanation) -> str:
    """What may be said of `irrelevant`. A rough model can miss an effect above the threshold."""
    error = results.error(explanation.metric)
    if not results.model.complete and (error is None or error > 2 * _MOST_SHARE):
        return "These options show no effect, but the model is too inaccurate to rule an effect out"
    return f"These options do not matter (under {percent(explanation.threshold)} on average)"


def interaction_text(results: Results, metric: str, interaction: Interaction) -> str:
    (first, second), ((start, end), (one, other)) = interaction.options, interaction.values
    without, within = (
        results.text(metric, cost, signed=True) for cost in (interaction.without, interaction.within)
    )
    return (
        f"{first} from {value_text(start)} to {value_text(end)}: {without} if {second} is {value_text(one)}, "
        f"and {within} if {second} is {value_text(other)}"
    )


@dataclass(frozen=True)
class Difference:
    """Two configurations, their predictions, and each option's part in the difference."""

    start: Configuration
    end: Configuration
    before: float
    after: float
    contributions: dict[str, float]


def explain_difference(
    results: Results, metric: str, start: str = "baseline", end: str = "best"
) -> Difference:
    """Each end is `baseline`, `best`, or name=value words. `end` need name only what differs.

    With workloads, both are on the one that the words name. Without one, it is their mean that differs.
    """
    given = [_pairs(results, text, flag) for text, flag in ((start, "--from"), (end, "--to"))]
    space, workloads = results.model.space, results.workloads()
    case = {name: pairs[name] for pairs in reversed(given) for name in space.workload_names if name in pairs}
    usual = {
        name: value for name, value in (workloads.cases[0] if workloads else {}).items() if value is not None
    } | case
    first = _configuration(results, metric, start, "--from", None, usual)
    second = _configuration(results, metric, end, "--to", first, usual)
    if workloads and not case:
        return _across(results, metric, workloads, first, second)
    predict = partial(results.model_of(metric).predict, metric=metric)
    before, after = predict([first, second]).tolist()
    return Difference(first, second, before, after, contributions(first, second, predict))


def _across(
    results: Results, metric: str, workloads: Workloads, start: Configuration, end: Configuration
) -> Difference:
    def predict(configurations: Sequence[Configuration]) -> Floats:
        each = [values for configuration in configurations for values in workloads.on_each(configuration)]
        return typical(
            results.model_of(metric).predict(each, metric).reshape(len(configurations), -1), workloads
        )

    before, after = predict([start, end]).tolist()
    return Difference(
        workloads.chosen(start), workloads.chosen(end), before, after, contributions(start, end, predict)
    )


def _pairs(results: Results, text: str, flag: str) -> dict[str, str]:
    try:
        words = [] if text in ("best", "baseline") else shlex.split(text)
        return read_pairs(words, flag, results.model.space.options)
    except ValueError as error:
        raise (
            error
            if isinstance(error, InputError)
            else InputError(flag, "a quote is not closed", "Add the closing quote.")
        ) from None


def _configuration(
    results: Results, metric: str, text: str, flag: str, rest: Configuration | None, case: Mapping[str, Value]
) -> Configuration:
    """`case` is the workload, unless the text names its own."""
    baseline, space = results.origin.baseline, results.model.space
    if text == "best":
        if not (
            found := recommend(results, {metric: results.goal(metric)}, results.require, 1).configurations
        ):
            raise InputError(
                flag, "there is no best configuration, since all have failed", "Give a configuration."
            )
        return read_settings(case, space, flag, found[0].configuration) if case else found[0].configuration
    if text == "baseline":
        if baseline is None:
            remedy = f'Give the options instead: {flag} "level=3 threads=2".'
            raise InputError(flag, "the campaign has no [baseline]", remedy)
        return (
            read_settings(case, space, flag, baseline)
            if case
            else {name: baseline[name] for name in space.options}
        )
    return read_settings({**case, **_pairs(results, text, flag)}, space, flag, rest or baseline)
