"""How far each older model holds: a Gaussian process around their trend, averaged over its hyperparameters.

With ten rows, the most probable hyperparameters would fit noise. So a fixed sample of hypotheses is drawn
from their prior, and each is weighted by its marginal likelihood.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax
from scipy.stats import qmc

from perfcamp.learners.errors import Floats
from perfcamp.learners.models.gaussian.inputs import Inputs
from perfcamp.learners.models.gaussian.process import matern
from perfcamp.learners.models.transfer.source import Source, View

MOST_ROWS = 150  # more than these say little more of a few slopes

_HYPOTHESES = 256
_KERNELS = 3  # on the options as the old models weigh them, on all options alike, and on the old values
_LENGTH = 1.5  # of the last two, in typical distances
_ROWS_TO_JUDGE, _IDLE_WEIGHT = 15, 0.4
_IDLE_SPREAD = 0.96  # the share of the levels' spread that a useless trend leaves
_INTERCEPT = 25  # its variance, over that of the levels
_CHUNK = 20_000  # configurations that are predicted at a time


class _Hypotheses(NamedTuple):
    """Draws from the prior, a row for each. Deviations are over that of the levels."""

    amplitudes: Floats  # of each kernel, and last of slopes that each source has on its own
    noise: Floats
    shares: Floats  # of each source in the trend: one alone, all alike, or none
    is_rescaled: Floats  # the trend has the spread of the new levels, and not its own
    slope_deviation: Floats  # of the trend as a whole
    uses_offsets: Floats  # what an old measurement has beyond its model holds here too
    uses_variances: Floats  # the trend is as unsure as the old models are


@cache
def _hypotheses(sources: int) -> _Hypotheses:
    draws = qmc.Sobol(16, seed=0).random(_HYPOTHESES)
    amplitudes = np.where(draws[:, :4] < 0.4, 0, 0.01 * 150 ** ((draws[:, :4] - 0.4) / 0.6))
    shares = np.where(draws[:, [9]] < 0.4, 1 / sources, np.eye(sources)[(draws[:, 8] * sources).astype(int)])
    return _Hypotheses(
        amplitudes,
        noise=0.01 * 100 ** draws[:, 6],
        shares=shares * (draws[:, [7]] >= 0.25),
        is_rescaled=draws[:, 10] < 0.3,
        slope_deviation=0.02 * 50 ** draws[:, 12] * (draws[:, 13] > 0.3),
        uses_offsets=draws[:, 11] < 0.6,
        uses_variances=draws[:, 14] < 0.7,
    )


@dataclass(frozen=True)
class Regression:
    """Bayesian regression of a new metric on the predictions of older models.

    Its methods take `columns`: a new learner's features, and then each source's `View`.
    """

    sources: Sequence[Source]
    columns: Floats  # of its rows
    slopes: Floats = field(default_factory=lambda: np.zeros(0))  # of the sources' levels, then their offsets
    coefficients: Floats = field(default_factory=lambda: np.zeros(0))  # for each kernel and row
    intercept: float = 0.0
    weights: Floats = field(default_factory=lambda: np.zeros(0))  # each source's slope, in its own units
    left_out: Floats = field(default_factory=lambda: np.zeros(0))  # each row's level, from all the others

    @classmethod
    def fit(
        cls, sources: Sequence[Source], columns: Floats, levels: Floats, known: Floats, is_logarithmic: bool
    ) -> "Regression":
        """On the first `MOST_ROWS`. `known` is each level's variance from measuring."""
        blank, levels, known = cls(sources, columns[:MOST_ROWS]), levels[:MOST_ROWS], known[:MOST_ROWS]
        scale = max(float(levels.std()), 1e-3 * (1 if is_logarithmic else float(np.abs(levels).mean()) or 1))
        prior, spreads = _hypotheses(len(sources)), np.array([source.spread for source in sources])
        # Logarithms carry over as they are. Other values may be in any unit.
        units = np.where([is_logarithmic and source.is_logarithmic for source in sources], 1, scale / spreads)
        shares = prior.shares * np.where(prior.is_rescaled[:, None], scale / spreads, units)
        slopes = np.hstack([shares, shares * prior.uses_offsets[:, None]])
        regressors = blank._regressors(blank.columns)
        centred = regressors - regressors.mean(axis=0)
        trends, own = slopes @ centred.T, np.add(*np.hsplit(centred, 2)) / spreads / len(sources) ** 0.5

        amplitudes = (prior.amplitudes * scale) ** 2
        covariances = np.tensordot(amplitudes, [*blank._kernels(blank.columns), own @ own.T], 1)
        covariances += prior.slope_deviation[:, None, None] ** 2 * trends[:, :, None] * trends[:, None]
        source_variances = shares**2 @ np.array([view.variances for view in blank._views(blank.columns)[1]])
        noises = (
            (prior.noise[:, None] * scale) ** 2 + known + source_variances * prior.uses_variances[:, None]
        )
        covariances += _INTERCEPT * scale**2 + noises[:, :, None] * np.eye(len(levels))

        residuals, precisions = levels - levels.mean() - trends, np.linalg.inv(covariances)
        alphas, diagonals = np.einsum("hij,hj->hi", precisions, residuals), np.einsum("hii->hi", precisions)
        scores = -((alphas * residuals).sum(axis=1) + np.linalg.slogdet(covariances)[1]) / 2
        chances = softmax(scores)
        without_each = softmax(scores[:, None] + (alphas**2 / diagonals - np.log(diagonals)) / 2, axis=0)

        coefficients = (amplitudes.T * chances) @ alphas
        mean_slopes = (chances * (1 + prior.slope_deviation**2 * (alphas * trends).sum(axis=1))) @ slopes
        mean_slopes += np.tile(coefficients[-1] @ own / spreads / len(sources) ** 0.5, 2)
        constant = levels.mean() + _INTERCEPT * scale**2 * (chances @ alphas).sum()
        return replace(
            blank,
            slopes=mean_slopes,
            coefficients=coefficients[:_KERNELS],
            intercept=float(constant - regressors.mean(axis=0) @ mean_slopes),
            weights=mean_slopes[: len(sources)] / units,
            left_out=levels - (without_each * alphas / diagonals).sum(axis=0),
        )

    def is_idle(self, columns: Floats, levels: Floats) -> bool:
        """Whether these rows are enough to show that the sources' trend explains next to nothing."""
        if len(levels) < _ROWS_TO_JUDGE or np.abs(self.weights).max() >= _IDLE_WEIGHT:
            return False
        return bool((levels - self.trend(columns)).std() > _IDLE_SPREAD * levels.std())

    def features(self, columns: Floats) -> Floats:
        return self._views(columns)[0]

    def trend(self, columns: Floats) -> Floats:
        """The part of the levels that the sources account for, about its mean in the rows."""
        centre = self._regressors(self.columns).mean(axis=0)
        return np.asarray((self._regressors(columns) - centre) @ self.slopes)

    def inputs(self, columns: Floats) -> Floats:
        """The features, with the trend as one more."""
        return np.column_stack([self.features(columns), self.trend(columns)])

    def predict(self, columns: Floats) -> Floats:
        chunks = np.split(columns, range(_CHUNK, len(columns), _CHUNK))
        rest = [np.einsum("kij,kj->i", self._kernels(some), self.coefficients) for some in chunks]
        return np.asarray(self.intercept + self._regressors(columns) @ self.slopes + np.concatenate(rest))

    def to_data(self) -> dict[str, Any]:
        return {name: np.asarray(value).tolist() for name, value in vars(self).items() if name != "sources"}

    @classmethod
    def from_data(cls, sources: Sequence[Source], data: dict[str, Any]) -> "Regression":
        arrays: dict[str, Any] = {name: np.array(value, dtype=float) for name, value in data.items()}
        return cls(sources, **arrays)

    def _views(self, columns: Floats) -> tuple[Floats, list[View]]:
        starts = columns.shape[1] - np.cumsum([source.width for source in reversed(self.sources)])[::-1]
        features, *views = np.hsplit(columns, starts)
        return features, list(map(View.of, views))

    def _regressors(self, columns: Floats) -> Floats:
        views = self._views(columns)[1]
        return np.column_stack([*(view.levels for view in views), *(view.offsets for view in views)])

    def _kernels(self, columns: Floats) -> Floats:
        """Between these configurations and its rows."""
        (features, views), (own_features, own_views) = self._views(columns), self._views(self.columns)
        as_before = (
            source.learner.prior_covariances(view.features, own.features)
            for source, view, own in zip(self.sources, views, own_views, strict=True)
        )
        inputs = Inputs.learn(own_features)
        options = [inputs.of(some)[:, : len(inputs.knots)] for some in (features, own_features)]
        spreads = np.array([source.spread for source in self.sources]) * len(views) ** 0.5
        values = [np.add(*np.hsplit(self._regressors(some), 2)) / spreads for some in (columns, self.columns)]
        scale = options[1].var(axis=0).sum() ** 0.5 or 1
        kernels = (
            matern(some, own, np.full(own.shape[1], 1 / length), 0)[0]
            for (some, own), length in ((options, _LENGTH * scale), (values, _LENGTH))
        )
        return np.array([sum(as_before) / len(views), *kernels])
