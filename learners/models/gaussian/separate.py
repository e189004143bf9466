"""A model for each workload, where each has many rows.

A workload's own rows then tell about as much as all rows do, and a row that is left out is a configuration
that its model has never seen. So the error and the intervals are those of a new configuration.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from perfcamp.learners.errors import Floats, Indices, error_scales, has_relative_error
from perfcamp.learners.models.gaussian.learner import Blend
from perfcamp.learners.models.learner import Interval, Learner
from perfcamp.learners.progress import steps

_SHIFTS = np.linspace(0, 6, 61)  # of the logarithm
_WORTH_SHIFTING = 0.7  # of the error without a shift


class _Part(Blend):
    """The model of one workload. Where it often misses by a multiple, it predicts lower still.

    A prediction that is ten times too high has an error of 900%, and one that is too low at most 100%.
    """

    _MOST_SHRINKAGE = 3

    def _fit(self, features: Floats, values: Floats) -> None:
        self._shift, self._lowest = 0.0, float(values.min())
        super()._fit(features, values)

    def _validated(self, means: Floats, variances: Floats, values: Floats, scales: Floats) -> float:
        """It also chooses the shift."""
        errors = []
        for shift in _SHIFTS if self._logarithmic else _SHIFTS[:1]:
            self._shift = float(shift)
            errors.append(super()._validated(means, variances, values, scales))
        place = int(np.argmin(errors)) if min(errors) < _WORTH_SHIFTING * errors[0] else 0
        self._shift = float(_SHIFTS[place])
        return errors[place]

    def _answer(self, means: Floats, variances: Floats) -> Floats:
        """Leaning low never takes it below all measurements."""
        lowered = super()._answer(means - self._shift, variances)
        return np.maximum(lowered, np.minimum(self._value(means), self._lowest))

    def predict_typical(self, X: Any) -> Floats:
        return self._value(self._posterior(self._features(X), False)[0])

    def _state(self) -> dict[str, Any]:
        return super()._state() | {"shift": self._shift, "lowest": self._lowest}

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        self._shift, self._lowest = float(state["shift"]), float(state["lowest"])


class SeparateBlends(Learner):
    """`workloads` names the columns that tell them apart. A workload without rows gets the others' mean."""

    name = "separate"

    def __init__(self, workloads: Sequence[str] = (), seed: int | None = 0, validate: bool = True) -> None:
        self.workloads, self.seed, self.validate = workloads, seed, validate

    def describe(self) -> str:
        return f"Gaussian processes for each of {len(self._parts):,} workloads."

    def predict_typical(self, X: Any) -> Floats:
        return self._mean_of_parts(_Part.predict_typical, self._features(X))

    def widen(self, values: Floats, interval: Interval) -> None:
        for part in self._parts:
            part.widen(values, interval)

    def _fit(self, features: Floats, values: Floats) -> None:
        self._cases, places = np.unique(features[:, self._is_given], axis=0, return_inverse=True)
        self._parts, total, scales = list[_Part](), 0.0, error_scales(values)
        for place in steps(range(len(self._cases)), "workload"):
            rows = np.flatnonzero(places == place)
            part, deviations = _Part(self.seed, self.validate), np.broadcast_to(self._deviations, len(values))
            self._parts.append(
                part.fit_uncertain(features[rows][:, ~self._is_given], values[rows], deviations[rows])
            )
            sizes = 1 if has_relative_error(values) else np.abs(values[rows]).mean() / scales[0]
            total += (part.validation_error_ or 0) * len(rows) * sizes
        self.validation_error_ = total / len(values) if self.validate else None

    def _predict(self, features: Floats) -> Floats:
        return self._mean_of_parts(_Part.predict, features)

    def _mean_of_parts(self, predict: Callable[[_Part, Floats], Floats], features: Floats) -> Floats:
        sums, counts = np.zeros((2, len(features)))
        for part, rows in self._by_part(features):
            sums[rows] += predict(part, features[rows][:, ~self._is_given])
            counts[rows] += 1
        return np.asarray(sums / counts)

    def _predict_with_interval(self, features: Floats) -> tuple[Floats, Interval | None]:
        (sums, counts), lows = np.zeros((2, len(features))), np.full(len(features), np.inf)
        highs = -lows
        for part, rows in self._by_part(features):
            predicted, interval = part.predict_with_interval(features[rows][:, ~self._is_given])
            interval = interval or (predicted, predicted)  # from a single row
            sums[rows], counts[rows] = sums[rows] + predicted, counts[rows] + 1
            lows[rows], highs[rows] = (
                np.minimum(lows[rows], interval[0]),
                np.maximum(highs[rows], interval[1]),
            )
        return sums / counts, (lows, highs)

    def _by_part(self, features: Floats) -> Iterator[tuple[_Part, Indices]]:
        """Each part with the rows that it predicts. All predict those of an unknown workload."""
        found, places = np.unique(features[:, self._is_given], axis=0, return_inverse=True)
        known = {case.tobytes(): place for place, case in enumerate(self._cases)}
        owners = np.array([known.get(case.tobytes(), -1) for case in found])[places]
        for place, part in enumerate(self._parts):
            if len(rows := np.flatnonzero((owners == place) | (owners < 0))):
                yield part, rows

    @property
    def _is_given(self) -> Any:
        return np.array([feature.option in self.workloads for feature in self.features_])

    def _state(self) -> dict[str, Any]:
        return {"cases": self._cases.tolist(), "parts": [part.to_data() for part in self._parts]}

    def _restore(self, state: dict[str, Any]) -> None:
        self._cases = np.array(state["cases"], dtype=float)
        self._parts = [_Part().load(data) for data in state["parts"]]
