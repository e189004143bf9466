"""Which options matter, by how much, and together with which others."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from perfcamp.inventory.errors import InputError
from perfcamp.inventory.spaces.options import Configuration, Value
from perfcamp.inventory.spaces.workloads import MOST_WORKLOADS
from perfcamp.inventory.tables.settings import pairs_in, read_settings
from perfcamp.learners.analysis.difference import contributions
from perfcamp.learners.analysis.effects import Effect, EffectEstimator, Interaction, WorkloadEffect
from perfcamp.learners.analysis.losses import typical
from perfcamp.learners.errors import Floats
from perfcamp.learners.growth.extrapolation import Growth
from perfcamp.orchestrator.analysis.best import recommend
from perfcamp.orchestrator.analysis.naming import named_configuration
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
    model, options = results.model_of(metric), results.domain.choices.options
    predict = partial(model.predict, metric=metric, is_typical=True)
    estimator = EffectEstimator(results.domain, predict)
    threshold = min(max((results.error(metric) or 0) / 2, _LEAST_SHARE), _MOST_SHARE)
    columns = zip(model.space.options, zip(*model.measured, strict=True), strict=True)
    owners = results.domain.choices.owners
    varied = {owners.get(name, name) for name, cells in columns if len(set(cells) - {None}) > 1}
    effects = {effect.option: effect for effect in estimator.effects() if effect.option in varied}
    large = [
        effect
        for effect in effects.values()
        if effect.share >= threshold or effect.largest_share >= _ANYWHERE * threshold
    ]
    values = predict(estimator.pool) if estimator.pool else [row[metric] for row in model.measured.values()]
    median = float(np.median(values))
    # In the metric's unit, every effect grows with the workload. `by_workload` goes by shares instead.
    chosen = [effect for effect in large if effect.option not in model.space.workload_names]
    interactions = [
        effect for effect in estimator.interactions(chosen) if abs(effect.extra) >= threshold * abs(median)
    ]
    workloads = results.workloads()
    least = max(2 * threshold, _LEAST_SPREAD)
    cases = workloads.sample(MOST_WORKLOADS).cases if workloads else []
    by_workload = estimator.by_workload(cases) if len(cases) > 1 else []
    by_workload = [effect for effect in by_workload if effect.option in varied and effect.spread >= least]
    numbers = [
        effect.option
        for effect in large
        if effect.share >= _GROWING and options[effect.option].kind == "number"
    ]
    matter = {effect.option for effect in large} | {effect.option for effect in by_workload}
    irrelevant = [name for name in options if name in effects and name not in matter]
    unknown = [name for name in options if name not in effects and len(options[name].values) > 1]
    laws = model.laws_of(numbers, metric) if numbers else []
    return Explanation(
        metric, median, threshold, large, interactions[:_INTERACTIONS], irrelevant, unknown, by_workload, laws
    )


def irrelevance(results: Results, explanation: Explanation) -> str:
    """What may be said of `irrelevant`. A rough model can miss an effect above the threshold."""
    error = results.error(explanation.metric)
    if not results.model.complete and (error is None or error > 2 * _MOST_SHARE):
        return "These options show no effect, but the model is too inaccurate to rule an effect out"
    return f"These options do not matter (under {percent(explanation.threshold)} on average)"


def interaction_text(results: Results, metric: str, interaction: Interaction) -> str:
    (first, second), (changed, given) = interaction.options, interaction.values
    (start, end), (usual, other) = map(value_text, changed), map(value_text, given)
    text = partial(results.text, metric, signed=True)
    return (
        f"{first} from {start} to {end}: {text(interaction.without)} if {second} is {usual}, "
        f"and {text(interaction.within)} if {second} is {other}"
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
    first_case = workloads.cases[0] if workloads else {}
    usual = {name: value for name, value in first_case.items() if value is not None} | case
    first = _configuration(results, metric, start, "--from", None, usual)
    second = _configuration(results, metric, end, "--to", first, usual)
    model, across = results.model_of(metric), None if case else workloads

    choices = results.domain.choices
    # Switches that are no single choice on one side are compared one by one.
    if (shown := list(map(choices.folded, (first, second))))[0].keys() == shown[1].keys():
        first, second = shown

    def predict(folded: Sequence[Configuration]) -> Floats:
        configurations = list(map(choices.unfolded, folded))
        if not across:
            return model.predict(configurations, metric, is_typical=True)
        each = [values for configuration in configurations for values in across.on_each(configuration)]
        return typical(model.predict(each, metric, is_typical=True).reshape(len(configurations), -1), across)

    before, after = predict([first, second]).tolist()
    shares = contributions(first, second, predict)
    if across:
        first, second = across.chosen(first), across.chosen(second)
    return Difference(first, second, before, after, shares)


def _pairs(results: Results, text: str, flag: str) -> dict[str, str]:
    return {} if text in ("best", "baseline") else pairs_in(text, flag, results.model.space.options)


def _configuration(
    results: Results, metric: str, text: str, flag: str, rest: Configuration | None, case: Mapping[str, Value]
) -> Configuration:
    """`case` is the workload, unless the text names its own."""
    named, space = results.origin.baseline, results.model.space
    if text == "best":
        best = recommend(results, {metric: results.goal(metric)}, results.require, 1)
        if not best.configurations:
            why = "there is no best configuration, since all have failed"
            raise InputError(flag, why, "Give a configuration.")
        named = best.configurations[0].configuration
    elif text != "baseline":
        return named_configuration(results, {**case, **_pairs(results, text, flag)}, flag, rest)
    if named is None:
        remedy = f'Give the options instead: {flag} "level=3 threads=2".'
        raise InputError(flag, "the campaign has no [baseline]", remedy)
    return read_settings(case, space, flag, named) if case else {name: named[name] for name in space.options}
