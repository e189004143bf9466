"""Learners made of Gaussian processes, with prediction intervals.

`gp` sees the metric's logarithm, where effects multiply. `blend` adds a process on the metric itself, where
effects add up, and a process on the metric to the power -0.7, where effects nearly add up as rates. A metric
that is not always positive gets a single process, on the metric itself.

Validation is five-fold, and stops once 100 rows have been held out. From 400 rows, it is leave-one-out on the
rows that did not tune the parameters.
"""

import copy
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, replace
from typing import Any, ClassVar

import numpy as np

from perfcamp.learners.errors import GROSS_ERROR, Floats, Indices, error_scales, has_relative_error
from perfcamp.learners.models.gaussian.cliff import Cliff
from perfcamp.learners.models.gaussian.ensemble import Ensemble, Moments
from perfcamp.learners.models.gaussian.inputs import Inputs
from perfcamp.learners.models.gaussian.process import TUNING_ROWS, WEIGHT_PRIOR, Process
from perfcamp.learners.models.growing import TreeBuilder, TreeParameters
from perfcamp.learners.models.learner import COVERAGE, Interval, Learner
from perfcamp.learners.models.tree import LEAF, Tree
from perfcamp.learners.progress import steps
from perfcamp.learners.regions import Marks
from perfcamp.learners.resampling import cross_validation
from perfcamp.learners.threads import one_thread

# A process costs the cube of its rows. With more, a tree splits the space and each leaf has its own.
MAX_ROWS = 1500

_FEW_LEAVES = 6
_SHRINK_UP_TO = 500  # with more rows, the variance is small, and expensive to compute
_FOLDS, _ENOUGH_HELD_OUT = 5, 100
_NORMAL_FACTOR = 1.7
_OVERFITTING = 1.5
_UNEXPECTED = 4  # standard deviations, beyond which a large error is more than noise
_SURPRISING, _LEAST_SURPRISE = 3, 0.2  # standard deviations, and a relative error
_CHUNK_CELLS = 5_000_000


class GaussianProcess(Learner):
    """The learner `gp`: Gaussian process regression on the metric's logarithm, with intervals.

    Without `validate`, a fit is several times quicker, and `validation_error_` is None. Each row is
    predicted from all the others: `surprises_` are the rows that were then far outside their interval, and
    `gross_errors_` sums the relative errors that were both large and unexpected.
    """

    name = "gp"
    _POWERS: ClassVar[tuple[float, ...]] = (0,)
    _MOST_SHRINKAGE: ClassVar[float] = 0.5  # of the logarithm
    _tasks = 0  # the last features, if they say what workload a row is of
    _prior_shifts: Sequence[float] = ()  # added to the log-priors of the features' weights
    _interval_factor: float | None
    _cliff: Cliff | None

    def __init__(self, seed: int | None = 0, validate: bool = True) -> None:
        self.seed, self.validate = seed, validate

    def describe(self) -> str:
        count = sum(len(ensemble.members) for ensemble in self._ensembles.values())
        what = "A Gaussian process" if count == 1 else f"{count} Gaussian processes"
        return f"{what} on {self._tree.rows[0]:,} rows. For a formula, use the learner `influence`."

    def widen(self, values: Floats, interval: Interval) -> None:
        if self._interval_factor is None or (self._logarithmic and values.min() <= 0):
            return
        own, low, high = np.log([values, *interval]) if self._logarithmic else (values, *interval)
        scores = np.abs(2 * own - low - high) / np.maximum(high - low, 1e-300)
        self._interval_factor *= max(float(np.quantile(scores, COVERAGE)), 1)

    def moments(self, features: Floats) -> Moments:
        """The means and variances of the level, which is the logarithm of a positive metric."""
        return self._posterior(features, True)

    def prior_covariances(self, rows: Floats, other: Floats) -> Floats:
        """How alike it has learned configurations to be, over the variance of its levels."""
        inputs = (self._inputs.of(self._extended(some)) for some in (rows, other))
        return self._best_process.covariances(*inputs) - 1

    def log_weights(self) -> Floats:
        """The logarithm of each feature's weight, relative to the usual weight."""
        return self._best_process.logs[: len(self.features_)] - WEIGHT_PRIOR[0]

    @property
    def _best_process(self) -> Process:
        return min(next(iter(self._ensembles.values())).members, key=lambda member: member.error).process

    def _extended(self, features: Floats) -> Floats:
        """With the features that training has added."""
        return np.column_stack([features, self._cliff.above(features)]) if self._cliff else features

    def gross_errors(self, counts: Callable[[int], bool]) -> float:
        """`gross_errors_` of only the rows that count."""
        ignored = sum(error for row, error in self.gross_rows_.items() if not counts(row))
        return max(self.gross_errors_ - ignored, 0)

    def _fit(self, features: Floats, values: Floats) -> None:
        rng = np.random.default_rng(self.seed)
        self._logarithmic = has_relative_error(values)
        levels = np.log(values) if self._logarithmic else values
        self.validation_error_, self._interval_factor, self.gross_errors_ = None, None, 0.0
        self.surprises_: list[int] = []
        self.gross_rows_: dict[int, float] = {}
        known = np.broadcast_to(self._deviations * (1 if self._logarithmic else values), len(values)) ** 2
        with one_thread():
            rows, tuned, means, variances = self._train(features, levels, known, rng)
            if len(values) == 1:
                return
            scores = np.abs(levels[rows] - means) / np.sqrt(variances + known[rows] + 1e-300)
            self._calibrate(scores, tuned)
            misses = np.abs(self._value(means) - values[rows]) / error_scales(values)[rows]
            self.surprises_ = rows[(misses > _LEAST_SURPRISE) & (scores > _SURPRISING)].tolist()
            is_gross = (misses > GROSS_ERROR) & (scores > _UNEXPECTED)
            self.gross_rows_ = dict(zip(rows[is_gross].tolist(), misses[is_gross].tolist(), strict=True))
            self.gross_errors_ = float(misses[is_gross].sum()) + (self._cliff.missed if self._cliff else 0)
            if not self.validate:
                return
            if (~tuned).sum() >= _ENOUGH_HELD_OUT and not self._cliff:
                rows, means, variances = rows[~tuned], means[~tuned], variances[~tuned]
            else:
                rows, means, variances = _joined(self._folds(features, levels, known, rng))
        self.validation_error_ = self._validated(means, variances, values[rows], error_scales(values)[rows])

    def _validated(self, means: Floats, variances: Floats, values: Floats, scales: Floats) -> float:
        """The error of its predictions of rows that were held out."""
        return float((np.abs(self._answer(means, variances) - values) / scales).mean())

    def _train(self, features: Floats, levels: Floats, known: Floats, rng: np.random.Generator) -> list[Any]:
        """Returns the rows used, whether each was tuned on, and its mean and variance when left out."""
        self._cliff = None
        rises: Any = np.zeros(len(levels))
        if self._logarithmic and not self._tasks and (found := Cliff.find(features, levels)):
            self._cliff, slow = found
            features, rises = np.column_stack([features, slow]), slow * self._cliff.height
        levels, powers = levels - rises, self._POWERS if self._logarithmic else [0]
        self._inputs = replace(Inputs.learn(features, self._tasks), prior_shifts=self._prior_shifts)
        leaf_sizes = TreeParameters(MAX_ROWS + 1, MAX_ROWS // 5, 0)
        self._tree = TreeBuilder(features, levels, self.seed).tree(leaf_sizes)
        self._ensembles, left_out = {}, []
        leaves = list(self._by_leaf(features))
        ensemble: Ensemble | None = None
        for leaf, rows in steps(leaves, "part"):
            rows = rng.permutation(rows)[:MAX_ROWS]
            # Neighbouring leaves are often alike, so among many, each starts from the one before.
            before = ensemble if len(leaves) > _FEW_LEAVES else None
            ensemble = before and before.adapted(self._inputs, features[rows], levels[rows], known[rows])
            ensemble = ensemble or Ensemble.fit(
                self._inputs, features[rows], levels[rows], powers, known[rows]
            )
            self._ensembles[leaf] = ensemble
            means, variances = ensemble.left_out()
            left_out.append((rows, np.arange(len(rows)) < TUNING_ROWS, means + rises[rows], variances))
        return _joined(left_out)

    def _folds(
        self, features: Floats, levels: Floats, known: Floats, rng: np.random.Generator
    ) -> Iterator[tuple[Indices, Floats, Floats]]:
        held, fold = 0, copy.copy(self)
        for train, test in cross_validation(len(levels), rng, _FOLDS):
            fold._train(features[train], levels[train], known[train], rng)
            yield test, *fold._posterior(features[test], True)
            if (held := held + len(test)) >= _ENOUGH_HELD_OUT:
                return

    def _calibrate(self, scores: Floats, tuned: Marks) -> None:
        """Sets the half-width of an interval, in the ensemble's own standard deviations.

        A row that was left out still helped to tune the parameters, so its score is optimistic, the more so
        the more options there are for each row. With few scores, a normal quantile is mixed in.
        """
        if (~tuned).sum() >= _ENOUGH_HELD_OUT:
            self._interval_factor = float(np.quantile(scores[~tuned], COVERAGE))
        else:
            varied = sum(len(knots) > 1 for knots in self._inputs.knots)
            optimism = 1 + _OVERFITTING * min(varied / len(scores), 1.5)
            self._interval_factor = float(np.sqrt(np.quantile(scores, COVERAGE) * _NORMAL_FACTOR)) * optimism

    def _predict(self, features: Floats) -> Floats:
        return self._answer(*self._posterior(features, self._shrinks))

    def _predict_with_interval(self, features: Floats) -> tuple[Floats, Interval | None]:
        if self._interval_factor is None:
            return self._predict(features), None
        means, variances = self._posterior(features, True)
        rise: Any = 0.0
        if self._cliff and self._cliff.missed > (1 - COVERAGE) * self._tree.rows[0]:
            rise = self._cliff.height * self._is_below_cliff(features)  # too many are slow without warning
        margins, answers = self._interval_factor * np.sqrt(variances), self._answer(means, variances)
        low, high = self._value(means - margins), self._value(means + margins + rise)
        return answers, (np.minimum(low, answers), high)

    def _is_below_cliff(self, features: Floats) -> Marks:
        return ~self._cliff.above(features) if self._cliff else np.ones(len(features), dtype=bool)

    @property
    def _shrinks(self) -> bool:
        return self._logarithmic and int(self._tree.rows[0]) <= _SHRINK_UP_TO

    def _answer(self, means: Floats, variances: Floats) -> Floats:
        """A log-normal value's relative error is least at exp(mean - variance), a little below its median."""
        return self._value(means - np.minimum(variances, self._MOST_SHRINKAGE) if self._shrinks else means)

    def _value(self, levels: Floats) -> Floats:
        return np.exp(np.minimum(levels, 700)) if self._logarithmic else levels

    def _posterior(self, features: Floats, with_variance: bool) -> Moments:
        means, variances = np.zeros(len(features)), np.zeros(len(features))
        chunk = max(_CHUNK_CELLS // len(self._inputs.priors), 1000)
        features = self._extended(features)
        with one_thread():
            for leaf, rows in self._by_leaf(features):
                for some in np.split(rows, range(chunk, len(rows), chunk)):
                    inputs = self._inputs.of(features[some])
                    means[some], variances[some] = self._ensembles[leaf].predict(inputs, with_variance)
        return means + (features[:, -1] * self._cliff.height if self._cliff else 0), variances

    def _by_leaf(self, features: Floats) -> Iterator[tuple[int, Indices]]:
        leaves = self._tree.leaves(features)
        return ((int(leaf), np.flatnonzero(leaves == leaf)) for leaf in np.unique(leaves))

    def _state(self) -> dict[str, Any]:
        """Its keys are part of the model format."""
        return {
            "logarithmic": self._logarithmic,
            "reach": self._interval_factor,
            "blunders": self.gross_errors_,
            "cliff": self._cliff and asdict(self._cliff),
            "knots": self._inputs.knots,
            "scales": self._inputs.scales,
            "tree": self._tree.to_data(),
            "committees": [ensemble.to_data() for ensemble in self._ensembles.values()],
        }

    def _restore(self, state: dict[str, Any]) -> None:
        self._logarithmic, self._interval_factor = state["logarithmic"], state["reach"]
        self._inputs = Inputs(state["knots"], state["scales"], tasks=self._tasks)
        self._tree = Tree.from_data(state["tree"])
        self.gross_errors_, self.surprises_, self.gross_rows_ = state["blunders"], [], {}
        self._cliff = state["cliff"] and Cliff.from_data(state["cliff"])
        leaves = np.flatnonzero(self._tree.left == LEAF).tolist()
        self._ensembles = dict(zip(leaves, map(Ensemble.from_data, state["committees"]), strict=True))


class Blend(GaussianProcess):
    """The learner `auto`: an ensemble of Gaussian processes on three scales.

    It does not assume that effects multiply: they may also add up, as costs or nearly as rates.
    """

    name = "blend"
    _POWERS = (0, 1, -0.7)


def _joined(parts: Iterable[tuple[Any, ...]]) -> list[Any]:
    return [np.concatenate(column) for column in zip(*parts, strict=True)]
