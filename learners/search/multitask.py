"""A search's surrogate for a cost across workloads."""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from perfcamp.inventory.spaces.workloads import Workloads
from perfcamp.learners.errors import Floats, Indices
from perfcamp.learners.models.gaussian.multitask import MultitaskProcess
from perfcamp.learners.search.encoding import Encoded
from perfcamp.learners.search.surrogate import LEAST_DEVIATION, Costs, Variant, rows_to_use

_TUNING_ROWS, _STEPS = 200, 25
_SOFTNESS = 0.05  # workloads within about so much of the worst share in its uncertainty


class MultitaskSurrogate:
    """Learns from rows on single workloads, and predicts what a configuration loses across all of them.

    The loss is that against `bests`, as the logarithm of one plus it. Its uncertainty is that of the weighted
    mean of the workloads which it equals to first order. `places` has the workload of each known row.
    """

    def __init__(
        self,
        known: Encoded,
        places: Indices,
        costs: Costs,
        priors: Floats,
        variant: Variant,
        rng: np.random.Generator,
        workloads: Workloads,
        bests: Sequence[float],
    ) -> None:
        self._workloads, self._bests, self._inflation = workloads, np.array(bests), variant.inflation
        self._is_logarithmic, members = costs.is_logarithmic, np.eye(len(bests))[places]
        counts = members.sum(axis=0)
        self._offsets = np.where(counts, costs.values @ members / np.maximum(counts, 1), costs.values.mean())
        centred = costs.values - self._offsets[places]
        self._spread = float(centred.std() or costs.values.std() or 1)
        rows = rows_to_use(centred, rng)
        inputs, targets = np.hstack([known.inputs, members])[rows], centred[rows] / self._spread
        variances, some = (costs.deviations[rows] / self._spread) ** 2, slice(_TUNING_ROWS)
        start, means, widths = MultitaskProcess.priors(variant.perturbed(priors, rng), len(bests))
        ones = np.ones(len(rows))
        process = MultitaskProcess(
            inputs[some], targets[some], start, ones[some], variances[some], len(bests)
        )
        logs = process.tuned(means, widths, _STEPS)[0].logs
        self._process = MultitaskProcess(inputs, targets, logs, ones, variances, len(bests))

    def predict(self, some: Encoded) -> tuple[Floats, Floats]:
        costs, inputs = self._mixed(some)
        variances = self._process.predict(inputs, True)[1] - self._process.noise(inputs)
        return costs, self._inflation * self._spread * np.sqrt(np.maximum(variances, LEAST_DEVIATION**2))

    def covariances(self, some: Encoded) -> Floats:
        inputs = self._mixed(some)[1]
        return (self._inflation * self._spread) ** 2 * self._process.posterior_covariances(inputs)

    @property
    def noise(self) -> float:
        return self._spread**2 * float(self._process.noise(self._process.inputs).mean())

    def gains(self, configuration: Encoded) -> Floats:
        """For each workload, the share of this configuration's uncertainty that a run there would remove."""
        count = len(self._bests)
        on_each = np.hstack([configuration.inputs.repeat(count, axis=0), np.eye(count)])
        inputs = np.vstack([self._mixed(configuration)[1], on_each])
        matrix, noises = self._process.posterior_covariances(inputs), self._process.noise(inputs)
        removed = matrix[0] ** 2 / (np.abs(matrix.diagonal()) + noises)
        return np.asarray(removed[1:] / max(matrix[0, 0], 1e-12))

    def _mixed(self, some: Encoded) -> tuple[Floats, Floats]:
        """The costs, and the inputs with each workload's share in them."""
        gaps = self._spread * self._process.means_by_task(some.inputs) + self._offsets - self._bests
        weights = np.array(self._workloads.weights)
        losses = np.expm1(np.minimum(gaps, 50)) if self._is_logarithmic else gaps
        if self._workloads.across == "worst":
            costs = losses * weights / weights.max()
            costs = np.log1p(costs) if self._is_logarithmic else costs
            return costs.max(axis=1), np.hstack([some.inputs, softmax(costs / _SOFTNESS, axis=1)])
        if self._is_logarithmic:
            costs, slopes = np.log1p(losses @ weights), gaps
        else:
            costs, slopes = losses @ weights, np.zeros_like(gaps)
        return costs, np.hstack([some.inputs, softmax(slopes + np.log(weights), axis=1)])
