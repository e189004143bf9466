"""The Gaussian processes that a search chooses by: one for each cost, and one for each limit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from perfcamp.learners.direction import cost_sign
from perfcamp.learners.errors import Floats, Indices, has_relative_error
from perfcamp.learners.models.censored import mean_above
from perfcamp.learners.models.gaussian.process import WEIGHT_PRIOR, Process, parameter_priors
from perfcamp.learners.models.transfer.regression import Regression
from perfcamp.learners.models.transfer.source import Source, with_sources
from perfcamp.learners.regions import Marks
from perfcamp.learners.search.encoding import Encoded

# The most rows that its parameters rest on, and its posterior. Half of the latter are the best.
_TUNING_ROWS, _MOST_ROWS = 200, 500
LEAST_DEVIATION = 1e-6
_STEPS = 20  # of the optimizer
_IMPUTATIONS, _MOST_RAISED = 2, 1.5  # of a lower bound: how often, and by how many deviations of the costs
_PERTURBATION = 0.4  # of their deviation, by which a variant moves the priors of the weights


@dataclass(frozen=True)
class Costs:
    """One quantity of the known rows. Less is better, and for a metric a difference of 0.01 is about 1%."""

    values: Floats
    deviations: Floats  # of their noise, as far as repeats have shown it
    is_bound: Marks  # the run was stopped, so its true value is higher
    sources: Sequence[Source] = ()
    sign: int = 1  # -1 if the metric is maximized
    is_logarithmic: bool = True

    @classmethod
    def of_metric(
        cls, values: Floats, deviations: Floats, bounds: Floats, goal: str, sources: Sequence[Source]
    ) -> "Costs":
        """The rows of `bounds` come after those of `values`."""
        both, sign = np.concatenate([values, bounds]), cost_sign(goal)
        is_logarithmic = has_relative_error(both)
        levels = np.log(both) if is_logarithmic else both / (np.abs(values).mean() or 1)
        deviations = np.pad(deviations, (0, len(bounds))) * (1 if is_logarithmic else np.abs(levels))
        is_bound = np.arange(len(both)) >= len(values)
        return cls(sign * levels, deviations, is_bound, sources, sign, is_logarithmic)

    @classmethod
    def exact(cls, values: Floats) -> "Costs":
        return cls(values, np.zeros(len(values)), np.zeros(len(values), dtype=bool))


class Variant(NamedTuple):
    """How a surrogate departs from the plain one. No one way suits every system, so a search takes turns."""

    # Makes differences among the best rows count more than those among the worst. A number says how little:
    # it is the offset of a logarithm, as a share of the median's distance from the best.
    warp: float | Literal["speed"] | None = None
    inflation: float = 1.0  # of the uncertainty, which a process fitted to few rows understates
    is_perturbed: bool = False  # it has random priors, so that an option that seems idle is tried again

    @classmethod
    def of_turn(cls, turn: int) -> "Variant":
        return cls(_WARPS[turn % len(_WARPS)], 1 + turn % 2, is_perturbed=True)

    def perturbed(self, priors: Floats, rng: np.random.Generator) -> Floats:
        shifts = rng.normal(0, _PERTURBATION * WEIGHT_PRIOR[1], len(priors))
        return priors + shifts if self.is_perturbed else priors


_WARPS: tuple[float | Literal["speed"], ...] = ("speed", 0.3, 0.1)


class Surrogate:
    """A Gaussian process on one cost. With sources, it is of what is left after their trend.

    Its predictions are costs, unless its variant warps them.
    """

    def __init__(
        self, known: Encoded, costs: Costs, priors: Floats, variant: Variant, rng: np.random.Generator
    ) -> None:
        rows = rows_to_use(costs.values, rng)
        known, values, deviations = known.rows(rows), costs.values[rows], costs.deviations[rows]
        self._sign, self._inflation, self._regression = costs.sign, variant.inflation, None
        if costs.sources:
            columns = with_sources(known.features, known.frame, costs.sources)
            self._regression = Regression.fit(
                costs.sources, columns, costs.sign * values, deviations**2, costs.is_logarithmic
            )
        elif variant.warp == "speed":
            speeds = np.exp(values.min() - values)
            values, deviations = -speeds, deviations * speeds
        elif variant.warp:
            offset = max(
                variant.warp * max(np.median(values) - values.min(), 0.01), 3 * np.median(deviations)
            )
            above = values - values.min() + offset
            values, deviations = np.log(above), deviations / above
        values = values - self._trend(known)
        self._centre, self._spread = float(values.mean()), float(values.std()) or 1.0
        targets, variances = (values - self._centre) / self._spread, (deviations / self._spread) ** 2
        means, widths = parameter_priors(variant.perturbed(priors, rng))
        some = slice(_TUNING_ROWS)
        process = Process(known.inputs[some], targets[some], means, np.ones(len(rows))[some], variances[some])
        process = process.tuned(means, widths, _STEPS)[0]
        process = Process(known.inputs, targets, process.logs, np.ones(len(rows)), variances)
        for _ in range(_IMPUTATIONS if (is_bound := costs.is_bound[rows]).any() else 0):
            others, unsure = process.left_out()
            filled = np.where(is_bound, mean_above(others, np.sqrt(unsure), targets), targets)
            process = replace(process, targets=np.minimum(filled, targets + _MOST_RAISED))
        self.process = process

    def predict(self, some: Encoded) -> tuple[Floats, Floats]:
        """The means and deviations of the true values."""
        means, variances = self.process.predict(some.inputs, True)
        variances = np.maximum(variances - self.process.noise(some.inputs), LEAST_DEVIATION**2)
        deviations = self._inflation * self._spread * np.sqrt(variances)
        return self._centre + self._spread * means + self._trend(some), deviations

    def denoised(self, known: Encoded, costs: Costs) -> Floats:
        """What many runs of each known row would give. What the process cannot explain, a row keeps."""
        means = self.predict(known.rows(np.arange(len(costs.values))))[0]
        own = self._spread**2 * self.process.noise(self.process.inputs[:1])[0]
        return np.asarray(means + (costs.values - means) * own / (own + costs.deviations**2))

    def covariances(self, some: Encoded) -> Floats:
        return (self._inflation * self._spread) ** 2 * self.process.posterior_covariances(some.inputs)

    @property
    def noise(self) -> float:
        """The variance of a new value about its true one."""
        learned = self.process.noise(self.process.inputs[:1])[0]
        return self._spread**2 * float(learned + np.median(self.process.known))

    def _trend(self, some: Encoded) -> Floats | float:
        if not self._regression:
            return 0.0
        columns = with_sources(some.features, some.frame, self._regression.sources)
        return self._sign * self._regression.trend(columns)


def rows_to_use(values: Floats, rng: np.random.Generator) -> Indices:
    """The best rows and a random sample of the others, in random order."""
    best, others = np.split(np.argsort(values, kind="stable"), [_MOST_ROWS // 2])
    return rng.permutation(np.concatenate([best, rng.permutation(others)[: _MOST_ROWS // 2]]))
