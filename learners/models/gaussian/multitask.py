"""A Gaussian process over several workloads: a linear model of coregionalization.

A value is the sum of its workload's own level, of an effect that all workloads share, each with its own
loading, and of an effect that is the workload's alone. The two effects may depend on different options.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.linalg import lapack

from perfcamp.learners.errors import Floats
from perfcamp.learners.models.gaussian.process import (
    NOISE_PRIOR,
    TUNING_ROWS,
    WEIGHT_PRIOR,
    Process,
    cholesky,
    matern,
    weight_gradient,
)

# Normal priors, as mean and deviation, for a target of variance one. Chosen on replays of public workloads.
_SHARED_AMPLITUDE, _OWN_AMPLITUDE = (0.5, 1.5), (-0.5, 2.0)
_OWN_WEIGHT = (0.0, 1.0)  # over the shared effect's
_FIRST_LOADING, _SECOND_LOADING = (1.0, 0.3), (0.0, 0.25)
_OWN_SCALE, _NOISE_SCALE = (0.0, 1.2), (0.0, 1.0)
_LEVEL_VARIANCE = 1.0
_FIRST_STEPS, _LATER_STEPS, _REWEIGHTINGS = 50, 10, 2


class _Parameters(NamedTuple):
    """`logs` in its parts. All but the loadings are logarithms."""

    weights: Floats
    amplitudes: Floats  # of the shared effect, the noise, and the own effects
    own_weights: Floats
    loadings: Floats  # two for each workload
    own_scales: Floats
    noise_scales: Floats


@dataclass(frozen=True)
class MultitaskProcess(Process):
    """The last `tasks` inputs say which workload a row is of: one of them is 1.

    Fractions there stand for a weighted mean of workloads, which can be predicted like any other row.
    """

    tasks: int = 1

    @classmethod
    def priors(cls, weight_priors: Floats, tasks: int) -> tuple[Floats, Floats, Floats]:
        """The parameters to start from, and the means and deviations of their priors."""
        priors = [
            *((mean, WEIGHT_PRIOR[1]) for mean in weight_priors),
            *(_SHARED_AMPLITUDE, NOISE_PRIOR, _OWN_AMPLITUDE),
            *[_OWN_WEIGHT] * len(weight_priors),
            *[_FIRST_LOADING, _SECOND_LOADING] * tasks,
            *[_OWN_SCALE] * tasks,
            *[_NOISE_SCALE] * tasks,
        ]
        means, deviations = np.array(priors).T
        # With all second loadings at zero, their gradient would be zero too.
        nudged = means + np.random.default_rng(0).normal(0, 0.05, len(means))
        return np.where([prior is _SECOND_LOADING for prior in priors], nudged, means), means, deviations

    @classmethod
    def of_tasks(cls, inputs: Floats, targets: Floats, weight_priors: Floats, known: Floats) -> Self:
        """Tunes on the first rows. The inputs beyond those of `weight_priors` are the tasks."""
        tasks, some = inputs.shape[1] - len(weight_priors), slice(TUNING_ROWS)
        start, means, deviations = cls.priors(weight_priors, tasks)
        process = cls(inputs[some], targets[some], start, np.ones(len(known[some])), known[some], tasks)
        process = process.tuned(means, deviations, _FIRST_STEPS)[0]
        for _ in range(_REWEIGHTINGS):
            process = process._reweighted().tuned(means, deviations, _LATER_STEPS)[0]
        return process

    def noise(self, inputs: Floats) -> Floats:
        by_task = np.exp(self._parts.amplitudes[1] + self._parts.noise_scales)
        return np.asarray(inputs[:, self._width :] ** 2 @ by_task)

    def means_by_task(self, inputs: Floats) -> Floats:
        """A column for each workload. These inputs end before the tasks."""
        parts, (known, members) = self._parts, np.hsplit(self.inputs, [self._width])
        alphas = members * self._coefficients[:, None]
        shared = matern(inputs, known, self._roots, parts.amplitudes[0])[0] @ alphas
        own = matern(inputs, known, self._own_roots, parts.amplitudes[2])[0] @ alphas
        effects = shared @ parts.loadings @ parts.loadings.T + own * np.exp(parts.own_scales)
        return np.asarray(effects + _LEVEL_VARIANCE * alphas.sum(axis=0) + alphas.sum())

    def negative_log_likelihood(self) -> tuple[float, Floats]:
        parts, (inputs, members) = self._parts, np.hsplit(self.inputs, [self._width])
        loadings, same = members @ parts.loadings, members @ members.T
        own_scales = same * (members @ np.exp(parts.own_scales))
        mixing = loadings @ loadings.T
        shared, shared_slopes = matern(inputs, inputs, self._roots, parts.amplitudes[0])
        own, own_slopes = matern(inputs, inputs, self._own_roots, parts.amplitudes[2])
        own *= own_scales
        learned = self.noise(self.inputs) * self.noisiness
        signal = shared * mixing + own + same * _LEVEL_VARIANCE
        factor = cholesky(signal, learned + self.known * self.noisiness)
        coefficients = lapack.dpotrs(factor, self.targets, lower=1)[0]
        value = self.targets @ coefficients / 2 + np.log(factor.diagonal()).sum()
        lower = lapack.dpotri(factor, lower=1, overwrite_c=1)[0]
        by_covariance = (lower + np.tril(lower, -1).T - np.outer(coefficients, coefficients)) / 2
        by_loading = 2 * members.T @ ((by_covariance * shared) @ loadings)
        by_own_scale = (by_covariance * own).sum(axis=1) @ members
        by_noise_scale = (by_covariance.diagonal() * learned) @ members
        by_own_weight = weight_gradient(by_covariance * own_scales * own_slopes, inputs * self._own_roots)
        by_weight = weight_gradient(by_covariance * mixing * shared_slopes, inputs * self._roots)
        by_weight += by_own_weight
        by_amplitude = [np.vdot(by_loading, parts.loadings) / 2, by_noise_scale.sum(), by_own_scale.sum()]
        gradients = by_weight, by_amplitude, by_own_weight, by_loading.ravel(), by_own_scale, by_noise_scale
        return float(value), np.concatenate(gradients)

    def to_data(self) -> dict[str, Any]:
        return {**super().to_data(), "tasks": self.tasks}

    @cached_property
    def _parts(self) -> _Parameters:
        parts = np.split(self.logs, np.cumsum([self._width, 3, self._width, 2 * self.tasks, self.tasks]))
        parts[3] = parts[3].reshape(-1, 2)
        return _Parameters(*parts)

    @property
    def _width(self) -> int:
        return int(self.inputs.shape[1]) - self.tasks

    @property
    def _own_roots(self) -> Floats:
        return np.exp((self._parts.weights + self._parts.own_weights) / 2)

    def _signal(self, rows: Floats, other: Floats) -> Floats:
        parts = self._parts
        (rows, ours), (other, theirs) = np.hsplit(rows, [self._width]), np.hsplit(other, [self._width])
        signal = matern(rows, other, self._roots, parts.amplitudes[0])[0]
        signal *= (ours @ parts.loadings) @ (theirs @ parts.loadings).T
        own = matern(rows, other, self._own_roots, parts.amplitudes[2])[0]
        own *= (ours * np.exp(parts.own_scales)) @ theirs.T
        return np.asarray(signal + own + _LEVEL_VARIANCE * ours @ theirs.T)

    def _prior_variances(self, inputs: Floats) -> Floats:
        parts, members = self._parts, inputs[:, self._width :]
        shared = np.exp(parts.amplitudes[0]) * ((members @ parts.loadings) ** 2).sum(axis=1)
        own = members**2 @ (np.exp(parts.amplitudes[2] + parts.own_scales) + _LEVEL_VARIANCE)
        return np.asarray(shared + own + 1)
