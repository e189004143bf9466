"""One Gaussian process: a Matérn-5/2 kernel with a weight for each input, and heavy-tailed noise."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.linalg import blas, lapack
from scipy.optimize import minimize

from perfcamp.learners.errors import Floats

# The parameters are the most probable ones given at most so many rows.
TUNING_ROWS = 300

# Normal priors on the logarithms, as mean and deviation. The target has variance one.
WEIGHT_PRIOR = (-4.5, 3.5)
_AMPLITUDE_PRIOR = (1.0, 1.5)
NOISE_PRIOR = (-3.5, 2.5)
_NOISE_SLOPE_PRIOR = (0.0, 0.3)
_BOUNDS = (-14, 7)
_FREEDOM = 2  # of the Student-t noise
_FIRST_STEPS, _LATER_STEPS, _REWEIGHTINGS = 30, 8, 2
_OUTLYING = 10  # times the noise. Among a thousand normal errors, none has that.
_SUSPECT_NOISE, _SHORT_SCALE_WEIGHT = 0.02, 2.5
_JITTER = 1e-8
_MOST_LOG_NOISE = 300  # so that many noise slopes together cannot overflow
_CHUNK_CELLS = 60_000  # of a covariance matrix at a time, so that it stays in the processor's cache


@dataclass(frozen=True)
class Process:
    """A Gaussian process with its training rows and its hyperparameters."""

    inputs: Floats
    targets: Floats
    logs: Floats  # of each input's weight, the amplitude, the noise, and then the noise's slopes
    noisiness: Floats  # each row's noise as a multiple of what is usual there
    known: Floats | float = 0.0  # each row's variance from measuring, which adds to the noise that is learned

    @classmethod
    def fit(
        cls,
        inputs: Floats,
        targets: Floats,
        weight_priors: Floats,
        noise_slopes: int = 0,
        known: Floats | float = 0.0,
    ) -> "Process":
        """Tunes on the first rows. The noise may vary along each of the first `noise_slopes` inputs."""
        means, deviations = parameter_priors(weight_priors, noise_slopes)
        some = slice(TUNING_ROWS)
        known = np.broadcast_to(known, len(targets))[some]
        process = cls(inputs[some], targets[some], means, np.ones(len(known)), known)
        process, cost = process.tuned(means, deviations, _FIRST_STEPS)
        # An effect that goes up and down passes for noise, unless the search starts from such effects.
        likely = np.flatnonzero(weight_priors > WEIGHT_PRIOR[0] + 1)
        if len(likely) and process.noise(process.inputs).mean() > _SUSPECT_NOISE:
            short_scales = np.where(np.isin(np.arange(len(means)), likely), _SHORT_SCALE_WEIGHT, means)
            other, other_cost = replace(process, logs=short_scales).tuned(means, deviations, _FIRST_STEPS)
            process = other if other_cost < cost else process
        for _ in range(_REWEIGHTINGS):
            process = process._reweighted().tuned(means, deviations, _LATER_STEPS)[0]
        return process

    def given(
        self, inputs: Floats, targets: Floats, known: Floats | float = 0.0, is_hasty: bool = False
    ) -> Self:
        """The same parameters on other rows. If it `is_hasty`, it reweights them only for a clear outlier."""
        other = replace(self, inputs=inputs, targets=targets, noisiness=np.ones(len(targets)), known=known)
        signal = other._signal(inputs, inputs)
        for _ in range(_REWEIGHTINGS):
            reweighted = other._solved(signal)._reweighted()
            if is_hasty and (reweighted.noisiness / other.noisiness).max() < _OUTLYING:
                return other
            other = reweighted
        return other._solved(signal)

    def adapted(self, inputs: Floats, targets: Floats, known: Floats, factor: float) -> Self:
        """Tuned on the first of other rows, with its own parameters as the prior.

        Those targets are on a scale that is `factor` times as large.
        """
        some, logs = slice(TUNING_ROWS), self.logs.copy()
        logs[self._width : self._width + 2] += 2 * np.log(factor)
        deviations = parameter_priors(logs[: self._width], len(logs) - self._width - 2)[1]
        other = replace(self, logs=logs.clip(*_BOUNDS)).given(inputs[some], targets[some], known[some], True)
        return other.tuned(other.logs, deviations, _LATER_STEPS)[0]

    def predict(self, inputs: Floats, with_variance: bool) -> tuple[Floats, Floats]:
        """The mean, and the variance of a new value without `known` noise, or zeros if that is not wanted."""
        whitener = self._whitener() if with_variance else None
        means, variances = np.zeros(len(inputs)), np.zeros(len(inputs))
        chunk = max(_CHUNK_CELLS // len(self.targets), 100)
        for start in range(0, len(inputs), chunk):
            rows = slice(start, start + chunk)
            covariances = self.covariances(inputs[rows], self.inputs)
            means[rows] = covariances @ self._coefficients
            if whitener is not None:
                white = blas.dtrmm(1.0, whitener, covariances.T, lower=1, overwrite_b=1)
                unexplained = self._prior_variances(inputs[rows]) - np.einsum("ij,ij->j", white, white)
                variances[rows] = np.maximum(unexplained, 0) + self.noise(inputs[rows])
        return means, variances

    def posterior_covariances(self, inputs: Floats) -> Floats:
        """Between the true values at these inputs, so without noise."""
        white = lapack.dtrtrs(self._factor(), self.covariances(self.inputs, inputs), lower=1)[0]
        return np.asarray(self.covariances(inputs, inputs) - white.T @ white)

    def left_out(self) -> tuple[Floats, Floats]:
        """As `predict`, for each row from all the others."""
        precisions, usual = self._precisions, self.noise(self.inputs)
        variances = np.maximum(1 / precisions - self._noises, 0) + usual
        return self.targets - self._coefficients / precisions, variances

    def covariances(self, rows: Floats, other: Floats) -> Floats:
        return self._signal(rows, other) + 1

    def noise(self, inputs: Floats) -> Floats:
        return self._noise_along(self._noise_inputs(inputs))

    def negative_log_likelihood(self) -> tuple[float, Floats]:
        """The negative log marginal likelihood, less a constant, and its gradient in `logs`."""
        signal, slopes = matern(self.inputs, self.inputs, self._roots, self.logs[self._width])
        noise_inputs = self._noise_inputs(self.inputs)
        learned = self._noise_along(noise_inputs) * self.noisiness
        factor = cholesky(signal, learned + self.known * self.noisiness)
        coefficients = lapack.dpotrs(factor, self.targets, lower=1)[0]
        value = self.targets @ coefficients / 2 + np.log(factor.diagonal()).sum()
        # Only one triangle of the symmetric `by_covariance` is filled, and the other is zero.
        inverse = lapack.dpotri(factor, lower=1, overwrite_c=1)[0]
        by_covariance = blas.dsyr(-1.0, coefficients, a=inverse, lower=1, overwrite_a=1).T
        by_noise = by_covariance.diagonal() * learned / 2
        by_amplitude = np.vdot(by_covariance, signal) - self._amplitude * by_covariance.trace() / 2
        by_weight = weight_gradient(by_covariance * slopes, self.inputs * self._roots)
        by_noise_slope = by_noise @ noise_inputs
        return float(value), np.concatenate([by_weight, [by_amplitude, by_noise.sum()], by_noise_slope])

    def to_data(self) -> dict[str, Any]:
        """`known` is folded into `noisiness`, which gives the same predictions."""
        folded = replace(self, noisiness=self.noisiness * (1 + self.known / self.noise(self.inputs)))
        return {name: getattr(folded, name).tolist() for name in ("inputs", "targets", "logs", "noisiness")}

    @property
    def _noises(self) -> Floats:
        return (self.noise(self.inputs) + self.known) * self.noisiness

    @property
    def _width(self) -> int:
        return int(self.inputs.shape[1])

    @property
    def _roots(self) -> Floats:
        return np.exp(self.logs[: self._width] / 2)

    @property
    def _amplitude(self) -> float:
        return float(np.exp(self.logs[self._width]))

    @cached_property
    def _coefficients(self) -> Floats:
        return np.asarray(lapack.dpotrs(self._factor(), self.targets, lower=1)[0])

    def _noise_along(self, noise_inputs: Floats) -> Floats:
        noise_slopes: Floats = noise_inputs @ self.logs[self._width + 2 :]
        return np.exp(np.minimum(noise_slopes + float(self.logs[self._width + 1]), _MOST_LOG_NOISE))

    def _noise_inputs(self, inputs: Floats) -> Floats:
        count = len(self.logs) - self._width - 2
        centre = self.inputs[:TUNING_ROWS, :count].mean(axis=0) if count else 0
        return np.asarray(inputs[:, :count] - centre)

    def _signal(self, rows: Floats, other: Floats) -> Floats:
        return matern(rows, other, self._roots, self.logs[self._width])[0]

    def _prior_variances(self, inputs: Floats) -> Floats | float:
        return self._amplitude + 1

    def _factor(self) -> Floats:
        """Not kept, since a large model has a hundred of these."""
        return cholesky(self._signal(self.inputs, self.inputs), self._noises)

    def _whitener(self) -> Floats:
        """The inverse of `_factor`. A small one is kept."""
        if (whitener := vars(self).get("_kept_whitener")) is None:
            whitener = lapack.dtrtri(self._factor(), lower=1)[0]
        if len(whitener) <= TUNING_ROWS:
            vars(self)["_kept_whitener"] = whitener
        return np.asarray(whitener)

    @cached_property
    def _precisions(self) -> Floats:
        return self._solved(self._signal(self.inputs, self.inputs))._precisions

    def _solved(self, signal: Floats) -> Self:
        """Finds `_coefficients` and `_precisions` from one factorization."""
        factor = cholesky(signal, self._noises)
        vars(self)["_coefficients"] = lapack.dpotrs(factor, self.targets, lower=1)[0]
        whitener = lapack.dtrtri(factor, lower=1, overwrite_c=1)[0]
        vars(self)["_precisions"] = np.einsum("ij,ij->j", whitener, whitener)
        return self

    def _reweighted(self) -> Self:
        """Outliers get more noise."""
        usual = self.noise(self.inputs) + self.known
        noises, precisions = usual * self.noisiness, self._precisions
        squares = (noises * self._coefficients) ** 2 + np.maximum(noises - noises**2 * precisions, 0)
        return replace(self, noisiness=(_FREEDOM + squares / usual) / (_FREEDOM + 1))

    def tuned(self, means: Floats, deviations: Floats, steps: int) -> tuple[Self, float]:
        def cost(logs: Floats) -> tuple[float, Floats]:
            value, gradient = replace(self, logs=logs).negative_log_likelihood()
            scores = (logs - means) / deviations
            return value + float(scores @ scores) / 2, gradient + scores / deviations

        bounds, options = [_BOUNDS] * len(means), {"maxiter": steps, "ftol": 1e-6}
        best = minimize(cost, self.logs, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
        return replace(self, logs=best.x), float(best.fun)


def parameter_priors(weight_priors: Floats, noise_slopes: int = 0) -> Floats:
    """Two rows: the prior's mean and deviation for each of a process's `logs`."""
    weights = [(mean, WEIGHT_PRIOR[1]) for mean in weight_priors]
    return np.array([*weights, _AMPLITUDE_PRIOR, NOISE_PRIOR, *[_NOISE_SLOPE_PRIOR] * noise_slopes]).T


def matern(rows: Floats, other: Floats, roots: Floats, log_amplitude: float) -> tuple[Floats, Floats]:
    """The Matérn-5/2 kernel and its slope in the squared distance. In place, since a fit mostly runs here."""
    roots = roots * 5**0.5
    rows, other = rows * roots, other * roots
    squares = rows @ (-2 * other.T)
    squares += np.einsum("ij,ij->i", rows, rows)[:, None]
    squares += np.einsum("ij,ij->i", other, other)
    near = np.sqrt(np.maximum(squares, 0, out=squares))
    decays = log_amplitude - near
    np.exp(decays, out=decays)
    near += 1
    near *= decays
    squares *= decays
    squares *= 1 / 3
    squares += near
    near *= -5 / 6
    return squares, near


def weight_gradient(along: Floats, scaled: Floats) -> Floats:
    """In the logarithm of each input's weight. `along` is the gradient in each pair's squared distance."""
    sums = along.sum(axis=0) + along.sum(axis=1)
    return np.asarray(sums @ scaled**2 - 2 * np.einsum("ij,ij->j", along @ scaled, scaled))


def cholesky(signal: Floats, noises: Floats) -> Floats:
    """Where rounding spoils the matrix, more noise mends it."""
    for jitter in _JITTER * 100.0 ** np.arange(6):
        matrix = signal + 1
        matrix.flat[:: len(noises) + 1] += noises + jitter
        factor, failed = lapack.dpotrf(matrix.T, lower=1, overwrite_a=1)
        if not failed:
            return np.asarray(factor)
    raise np.linalg.LinAlgError("The covariance matrix is not positive definite.")
