"""Which options matter, by how much, and together with which others."""

import shlex
from dataclasses import dataclass
from functools import partial

import numpy as np

from inventory.errors import InputError
from inventory.spaces.options import Configuration
from inventory.tables.settings import read_pairs, read_settings
from learners.analysis.difference import contributions
from learners.analysis.effects import Effect, EffectEstimator, Interaction
from orchestrator.analysis.best import find_best
from orchestrator.analysis.results import Results
from orchestrator.wording import percent, value_text

_LEAST_SHARE, _MOST_SHARE = 0.01, 0.05
_ANYWHERE = 4  # times the threshold, which an option that does not matter exceeds in hardly any configuration
_INTERACTIONS = 10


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


def explain(results: Results, metric: str) -> Explanation:
    model = results.model_of(metric)
    predict = partial(model.predict, metric=metric)
    estimator = EffectEstimator(results.domain, predict)
    threshold = min(max((results.error(metric) or 0) / 2, _LEAST_SHARE), _MOST_SHARE)
    columns = zip(model.space.options, zip(*model.measured, strict=True), strict=True)
    varied = {name for name, cells in columns if len(set(cells) - {None}) > 1}
    effects = {one.option: one for one in estimator.effects() if one.option in varied}
    large = [
        one
        for one in effects.values()
        if one.share >= threshold or one.largest_share >= _ANYWHERE * threshold
    ]
    typical = float(
        np.median(
            predict(estimator.pool) if estimator.pool else [one[metric] for one in model.measured.values()]
        )
    )
    interactions = [
        one for one in estimator.interactions(large) if abs(one.extra) >= threshold * abs(typical)
    ]
    return Explanation(
        metric,
        typical,
        threshold,
        large,
        interactions[:_INTERACTIONS],
        [name for name in model.space.options if name in effects and effects[name] not in large],
        [
            name
            for name, option in model.space.options.items()
            if name not in effects and len(option.values) > 1
        ],
    )


def irrelevance(results: Results, explanation: Explanation) -> str:
    """What may be said of `irrelevant`. A rough model can miss an effect above the threshold."""
    error = results.error(explanation.metric)
    if not results.model.complete and (error is None or error > 2 * _MOST_SHARE):
        return "These show no effect, but the model is too rough to rule one out"
    return f"These do not matter (under {percent(explanation.threshold)} on average)"


def interaction_text(results: Results, metric: str, interaction: Interaction) -> str:
    (first, second), ((start, end), (one, other)) = interaction.options, interaction.values
    without, within = (
        results.text(metric, cost, signed=True) for cost in (interaction.without, interaction.within)
    )
    return (
        f"{first} from {value_text(start)} to {value_text(end)}: {without} if {second} is {value_text(one)}, "
        f"and {within} if it is {value_text(other)}"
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
    """Each end is `baseline`, `best`, or name=value words. `end` need name only what differs."""
    first = _configuration(results, metric, start, "--from", None)
    second = _configuration(results, metric, end, "--to", first)
    predict = partial(results.model_of(metric).predict, metric=metric)
    before, after = predict([first, second]).tolist()
    return Difference(first, second, before, after, contributions(first, second, predict))


def _configuration(
    results: Results, metric: str, text: str, flag: str, rest: Configuration | None
) -> Configuration:
    baseline = results.origin.baseline
    if text == "best":
        if not (
            found := find_best(results, {metric: results.goal(metric)}, results.require, 1).configurations
        ):
            raise InputError(flag, "there is no best, since all have failed", "Give a configuration.")
        return found[0].configuration
    if text == "baseline":
        if baseline is None:
            remedy = f'Give its options: {flag} "level=3 threads=2".'
            raise InputError(flag, "there is no [baseline] to stand for it", remedy)
        return {name: baseline[name] for name in results.model.space.options}
    try:
        words = shlex.split(text)
    except ValueError:
        raise InputError(flag, "a quote is not closed", "Close it.") from None
    return read_settings(read_pairs(words, flag), results.model.space, flag, rest or baseline)
