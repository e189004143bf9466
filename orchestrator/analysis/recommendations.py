"""Configurations as an answer gives them: with their figures, their risk and their commands."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from perfcamp.inventory.campaigns.command_lines import command_lines
from perfcamp.inventory.errors import listing
from perfcamp.inventory.spaces.options import Configuration
from perfcamp.inventory.spaces.workloads import Workloads
from perfcamp.inventory.tables.cells import unguarded, write_cell
from perfcamp.inventory.tables.tools.hyperfine import filled
from perfcamp.orchestrator.analysis.estimates import Estimate, Source, estimates_of, typical_estimate
from perfcamp.orchestrator.analysis.results import Results
from perfcamp.orchestrator.wording import chance


@dataclass(frozen=True)
class OnWorkload:
    """How a configuration does on one workload. `best` and `loss` are of the first metric."""

    workload: Configuration
    weight: float
    metrics: dict[str, Estimate]
    best: float  # the best value that any configuration has there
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

    @property
    def is_predicted(self) -> bool:
        return any(figure.source == Source.PREDICTED for figure in self.metrics.values())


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
    own_bests: Sequence[Configuration] = ()  # the best configuration on each of those workloads
    measured: Recommendation | None = None  # the best that was measured, if the first is a prediction
    front_size: int = 0  # of which `configurations` are a part, with several metrics
    cautions: Sequence[str] = ()  # the notes to read first


def recommendations(
    results: Results, configurations: list[Configuration], metrics: Sequence[str]
) -> list[Recommendation]:
    options, chances = results.model.space.options, results.failure_chances(configurations)
    estimates = {metric: list(estimates_of(results, configurations, metric)) for metric in metrics}
    return [
        Recommendation(
            {name: configuration[name] for name in options},
            {metric: estimates[metric][row] for metric in metrics},
            commands_of(results, configuration),
            None if chances is None else float(chances[row]),
        )
        for row, configuration in enumerate(configurations)
    ]


def with_metrics(results: Results, best: Best, metrics: Sequence[str], workloads: Workloads | None) -> Best:
    """With figures for these metrics too, beside those that it was chosen by."""

    def estimate(recommendation: Recommendation, metric: str) -> Estimate:
        if workloads and recommendation.workloads:
            each = workloads.on_each(recommendation.configuration)
            return typical_estimate(list(estimates_of(results, each, metric)), workloads)
        return next(estimates_of(results, [recommendation.configuration], metric))

    def extended(before: Recommendation) -> Recommendation:
        more = {name: estimate(before, name) for name in metrics if name not in before.metrics}
        return replace(before, metrics=before.metrics | more)

    baseline = best.baseline and extended(best.baseline)
    return replace(best, configurations=list(map(extended, best.configurations)), baseline=baseline)


def commands_of(results: Results, configuration: Configuration) -> dict[str, str]:
    """A table of hyperfine's has the option `command`, whose values have placeholders for the others."""
    if commands := results.origin.commands:
        return command_lines(commands, results.model.space.options, configuration)
    if not (results.model.tabular and isinstance(template := configuration.get("command"), str)):
        return {}
    line = filled(template, {name: unguarded(write_cell(value)) for name, value in configuration.items()})
    return {"run": line} if line != template else {}


def notes_on_commands(results: Results) -> list[str]:
    if besides := results.origin.besides:
        return [f"The commands shown are incomplete: the campaign also has {listing(besides)}."]
    return []


def risk(recommendation: Recommendation, wording: str = "chance of failing {}") -> list[str]:
    """Its chance of failing in these words, unless it is known to work or nothing has ever failed."""
    if recommendation.failure_chance is None or not (
        recommendation.failure_chance or recommendation.is_predicted
    ):
        return []
    return [wording.format(chance(recommendation.failure_chance))]
