"""The learner of a model that starts from older ones.

Each older model is a Gaussian process on its own rows. A Bayesian regression on their values gives a trend,
and its slopes are the older models' weights. `Transfer` mixes three predictions of the metric's logarithm,
each weighted by its leave-one-out error. If 15 or more new rows show that the trend explains next to nothing,
and no weight reaches 0.4, the older models are left out.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from perfcamp.learners.errors import Floats
from perfcamp.learners.models.features import Column
from perfcamp.learners.models.gaussian.ensemble import Moments
from perfcamp.learners.models.gaussian.learner import Blend, GaussianProcess
from perfcamp.learners.models.learner import Learner
from perfcamp.learners.models.transfer.regression import MOST_ROWS, Regression
from perfcamp.learners.models.transfer.source import Source, with_sources
from perfcamp.learners.regions import Marks
from perfcamp.learners.threads import one_thread

_PRIOR_SHIFT = 0.5  # the part of an option's old weight that its prior takes on, on a log scale
_TREND_ROWS = 15  # up to about so many, the trend's own fit counts beside the errors of rows left out
_REGRESSION_SHARE, _REGRESSION_ROWS = 0.6, 200  # at most, and the rows at which that has halved
# The rows at which an error on rows left out is half the true one: of a blend, and from fitting the trend.
_OPTIMISM_ROWS, _TREND_OPTIMISM_ROWS = 14, 6
_TRUSTED = 0.5  # the sources' weights together
_LEAST_FALL, _LARGEST_FALL = 1, 2  # as relative errors
_DISAGREEMENT = 0.5
_TINY = 1e-12


class Transfer(Blend):
    """A weighted mean of three predictions, of which the data may favour any.

    Its own blend learns what is left after the sources' trend. A second blend takes from the sources only
    which options matter. The third is the `Regression` that finds the trend.
    """

    name = "transfer"

    def __init__(self, sources: Sequence[Source] = (), seed: int | None = 0, validate: bool = True) -> None:
        super().__init__(seed, validate)
        self.sources = sources

    @property
    def weights_(self) -> dict[str, float]:
        names = [source.name for source in self.sources]
        return dict(zip(names, self._regression.weights.tolist(), strict=True))

    def describe(self) -> str:
        names = ", ".join(source.name for source in self.sources)
        return f"Gaussian processes on {self._tree.rows[0]:,} rows, and on {names}."

    def saved_parameters(self) -> dict[str, Any]:
        return {"seed": self.seed, "validate": self.validate}

    def _set_columns(self, columns: list[Column], named: bool) -> None:
        """A value of a choice that a source has seen is no unknown one."""
        for old in (column for source in self.sources for column in source.learner.columns_ if column.levels):
            columns = [
                replace(column, levels=sorted({*column.levels, *(old.levels or ())}))
                if column.name == old.name and column.levels
                else column
                for column in columns
            ]
        super()._set_columns(columns, named)

    def _encode(self, frame: pd.DataFrame) -> Floats:
        return with_sources(super()._encode(frame), frame, self.sources)

    def gross_errors(self, counts: Callable[[int], bool]) -> float:
        """Where the metric has fallen far below trusted old values, the edge of that region is in doubt.

        The blends fit their rows too well to show that, so it counts as one gross error.
        """
        falls = [fall for row, fall in self.falls_.items() if counts(row)]
        return max([super().gross_errors(counts), *falls])

    def _train(self, features: Floats, levels: Floats, known: Floats, rng: np.random.Generator) -> list[Any]:
        order = rng.permutation(len(levels))
        regression = Regression.fit(
            self.sources, features[order], levels[order], known[order], self._logarithmic
        )
        self._regression, trend = regression, regression.trend(features)
        self.is_idle_ = regression.is_idle(features, levels)
        rows, tuned, *with_trend = super()._train(regression.inputs(features), levels - trend, known, rng)
        self._alone = Blend(self.seed, validate=False)
        self._alone._logarithmic = self._logarithmic
        self._alone._prior_shifts = [
            _PRIOR_SHIFT * np.mean([source.relevance(own) for source in self.sources])
            for own in self.features_
        ]
        own_rows, _, *alone = self._alone._train(regression.features(features), levels, known, rng)

        # Each one's mean and variance for each row, when that is left out. A large sample has gaps.
        means, variances = np.tile(with_trend[0].mean(), (3, len(levels))), np.zeros((2, len(levels)))
        means[:, rows], variances[:, rows] = with_trend[0] + trend[rows], with_trend[1]
        means[1, own_rows], variances[1, own_rows] = alone
        means[2, order[:MOST_ROWS]] = regression.left_out
        gaps = regression.left_out - levels[order[:MOST_ROWS]]
        falls = np.expm1(np.minimum(gaps, math.log1p(_LARGEST_FALL)))
        is_trusted = self._logarithmic and abs(regression.weights.sum()) >= _TRUSTED
        self.falls_ = {
            int(order[place]): float(falls[place])
            for place in np.flatnonzero(is_trusted & (falls >= _LEAST_FALL))
        }
        errors = np.abs(means - levels)[:, rows].mean(axis=1) + _TINY
        self._shares = _shares(errors, len(levels), (levels.std() + _TINY) / ((levels - trend).std() + _TINY))
        return [rows, tuned, *self._mixed(means[:, rows], variances[:, rows])]

    def _posterior(self, features: Floats, with_variance: bool) -> Moments:
        regression = self._regression
        with_trend = super()._posterior(regression.inputs(features), with_variance)
        alone = self._alone._posterior(regression.features(features), with_variance)
        with one_thread():
            third = regression.predict(features) if self._shares[2] else alone[0]
        means = np.array([with_trend[0] + regression.trend(features), alone[0], third])
        return self._mixed(means, np.array([with_trend[1], alone[1]]))

    def _mixed(self, means: Floats, variances: Floats) -> Moments:
        """The variance is the blends', with part of their disagreement."""
        mean, shares = self._shares @ means, self._shares[:2] / self._shares[:2].sum()
        return mean, shares @ variances + _DISAGREEMENT * self._shares @ (means - mean) ** 2

    def _is_below_cliff(self, features: Floats) -> Marks:
        return super()._is_below_cliff(self._regression.inputs(features))

    def _state(self) -> dict[str, Any]:
        self._alone._interval_factor, self._alone.gross_errors_ = None, 0.0
        return super()._state() | {
            "sources": [source.to_data() for source in self.sources],
            "regression": self._regression.to_data(),
            "alone": self._alone._state(),
            "shares": self._shares.tolist(),
            "blunders": self.gross_errors(lambda _: True),
        }

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        self.sources = list(map(Source.from_data, state["sources"]))
        self._regression = Regression.from_data(self.sources, state["regression"])
        self._alone, self._shares = Blend(self.seed, validate=False), np.array(state["shares"])
        self._alone._restore(state["alone"])
        self.falls_ = {}


def fit_with_sources(
    learner: Learner,
    sources: Sequence[Source],
    frame: pd.DataFrame,
    values: Any,
    deviations: Any,
    others: pd.DataFrame,
) -> tuple[Learner, dict[str, float]]:
    """The fitted learner, and each source's weight. A `Transfer` takes the place of a Gaussian process.

    Any other learner is trained on its predictions for the `others` too, and so has the errors of both.
    """
    settings = learner.get_params()
    transfer = Transfer(sources, settings.get("seed", 0), settings.get("validate", True))
    transfer.fit_uncertain(frame, values, deviations)
    if transfer.is_idle_:
        return learner.fit_uncertain(frame, values, deviations), transfer.weights_
    if isinstance(learner, GaussianProcess):
        return transfer, transfer.weights_
    if others.empty or len(frame) < 2:
        return learner.fit(frame, values), {}
    learner.fit(pd.concat([frame, others], ignore_index=True), [*values, *transfer.predict(others)])
    if learner.validation_error_ is not None:
        learner.validation_error_ += transfer.validation_error_ or 0
    return learner, transfer.weights_


def _shares(errors: Floats, rows: int, narrowing: float) -> Floats:
    """The three predictions' shares, by their errors on rows left out. `narrowing` is how much the trend
    shrinks the spread.

    A blend tunes itself to the rows that it leaves out, so on few rows its error flatters it.
    """
    blends = errors[:2] * [1 + _TREND_OPTIMISM_ROWS / rows, narrowing ** min(_TREND_ROWS / rows, 3)]
    weights = (blends.min() / blends) ** 2
    third = _REGRESSION_SHARE * _REGRESSION_ROWS / (_REGRESSION_ROWS + rows) if rows <= MOST_ROWS else 0.0
    third *= min((1 + _OPTIMISM_ROWS / rows) * errors[:2].min() / errors[2], 1) ** 2
    return np.array([*(1 - third) * weights / weights.sum(), third])
