"""Which options matter, by how much, and together with which others."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from learners.analysis.effects import Effect, EffectEstimator, Interaction
from orchestrator.answers.knowledge import Knowledge
from orchestrator.wording import percent, value_text

_LEAST_SHARE, _MOST_SHARE = 0.01, 0.05
_ANYWHERE = 4  # times the threshold, which an option that does not matter exceeds in hardly any configuration
_INTERACTIONS = 10


@dataclass(frozen=True)
class Explanation:
    metric: str
    typical: float  # the median prediction
    threshold: float  # the share of a prediction below which an effect is not told from the model's error
    effects: list[Effect]
    interactions: list[Interaction]
    irrelevant: list[str]
    unknown: list[str]  # never varied, or never alone


def explain(knowledge: Knowledge, metric: str) -> Explanation:
    model = knowledge.model_of(metric)
    predict = partial(model.predict, metric=metric)
    probe = EffectEstimator(knowledge.domain, predict)
    threshold = min(max((knowledge.error(metric) or 0) / 2, _LEAST_SHARE), _MOST_SHARE)
    columns = zip(model.space.options, zip(*model.measured, strict=True), strict=True)
    varied = {name for name, cells in columns if len(set(cells) - {None}) > 1}
    effects = {one.option: one for one in probe.effects() if one.option in varied}
    large = [
        one
        for one in effects.values()
        if one.share >= threshold or one.largest_share >= _ANYWHERE * threshold
    ]
    typical = float(
        np.median(predict(probe.pool) if probe.pool else [one[metric] for one in model.measured.values()])
    )
    interactions = [one for one in probe.interactions(large) if abs(one.extra) >= threshold * abs(typical)]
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


def irrelevance(knowledge: Knowledge, explanation: Explanation) -> str:
    """What may be said of `irrelevant`. A rough model can miss an effect above the threshold."""
    error = knowledge.error(explanation.metric)
    if not knowledge.model.complete and (error is None or error > 2 * _MOST_SHARE):
        return "These show no effect, but the model is too rough to rule one out"
    return f"These do not matter (under {percent(explanation.threshold)} on average)"


def interaction_text(knowledge: Knowledge, metric: str, interaction: Interaction) -> str:
    (first, second), ((start, end), (one, other)) = interaction.options, interaction.values
    without, within = (
        knowledge.text(metric, cost, signed=True) for cost in (interaction.without, interaction.within)
    )
    return (
        f"{first} from {value_text(start)} to {value_text(end)}: {without} if {second} is {value_text(one)}, "
        f"and {within} if it is {value_text(other)}"
    )
