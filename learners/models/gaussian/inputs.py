"""A Gaussian process's view of the features: each from 0 to 1, and steps where a number may jump."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from perfcamp.learners.errors import Floats
from perfcamp.learners.models.gaussian.process import WEIGHT_PRIOR
from perfcamp.learners.spacing import spread

_MOST_KNOTS = 256
_MOST_STEPS = 8
_STEP_PRIOR, _SECOND_SCALE_PRIOR = WEIGHT_PRIOR[0] - 2, WEIGHT_PRIOR[0] - 1
_USUAL_FEATURES = 12
_MANY_KNOTS = 6
_EVEN = 1.3  # over the root of their number, how far evenly drawn values may be from their ranks
_WIDE = 8  # the ratio of its ends from which a number is seen by its logarithm too
_OVERSHOOT = 0.25  # of the measured range


@dataclass(frozen=True)
class Inputs:
    """Turns features into the inputs of a Gaussian process, and gives each a prior weight."""

    knots: list[list[float]]  # each feature's values, or quantiles of them
    scales: list[str]  # "rank", "linear" or "log"
    prior_shifts: Sequence[float] = ()  # added to the priors of the first features
    tasks: int = 0  # further features, which say what workload a row is of and stay as they are

    @classmethod
    def learn(cls, features: Floats, tasks: int = 0) -> "Inputs":
        knots = [spread(np.unique(column), _MOST_KNOTS) for column in features.T[: features.shape[1] - tasks]]
        return cls([values.tolist() for values in knots], list(map(_evenest_scale, knots)), tasks=tasks)

    @cached_property
    def steps(self) -> list[tuple[int, float]]:
        """A feature, and a threshold between two of its values."""
        return [
            (feature, threshold)
            for feature, knots in enumerate(self.knots)
            if len(knots) > 2
            for threshold in spread(np.add(knots[1:], knots[:-1]) / 2, _MOST_STEPS)
        ]

    @cached_property
    def wide(self) -> list[int]:
        """The first few threads or megabytes often matter as much as all the rest."""
        pairs = enumerate(zip(self.knots, self.scales, strict=True))
        return [
            place
            for place, (knots, scale) in pairs
            if scale == "linear" and 0 <= _WIDE * knots[0] <= knots[-1]
        ]

    @property
    def priors(self) -> Floats:
        """The logarithm of the weight that each input is expected to have. Among few, a number has more."""
        bonus = np.clip(2 * np.log(_USUAL_FEATURES / len(self.knots)), 0, 4)
        plain = [WEIGHT_PRIOR[0] + (bonus if len(knots) > 2 else 0) for knots in self.knots]
        plain[: len(self.prior_shifts)] = map(operator.add, plain, self.prior_shifts)
        return np.array([*plain, *[_STEP_PRIOR] * len(self.steps), *[_SECOND_SCALE_PRIOR] * len(self.wide)])

    def of(self, features: Floats) -> Floats:
        columns = [
            *map(_scaled, np.ascontiguousarray(features.T), self.knots, self.scales),
            *(features[:, feature] > threshold for feature, threshold in self.steps),
            *(_scaled(features[:, feature], self.knots[feature], "log") for feature in self.wide),
            *features[:, len(self.knots) : len(self.knots) + self.tasks].T,
        ]
        return np.ascontiguousarray(np.array(columns, dtype=float).T)


def _scaled(column: Floats, knots: list[float], scale: str) -> Floats:
    """A value far outside the measured range counts as one near it."""
    if scale == "rank" and len(knots) == 2:  # as below, and far quicker for thousands of switches
        return np.asarray(((column - knots[0]) / (knots[1] - knots[0])).clip(0, 1))
    if scale == "rank":
        return np.asarray(np.interp(column, knots, np.linspace(0, 1, len(knots))))
    values = np.concatenate([[knots[0], knots[-1]], column])
    if scale == "log":
        shift = 0 if knots[0] > 0 else knots[1]
        values = np.log(np.maximum(values + shift, (knots[0] + shift) / 4))
    shares = (values[2:] - values[0]) / (values[1] - values[0])
    return np.asarray(np.clip(shares, -_OVERSHOOT, 1 + _OVERSHOOT))


def _evenest_scale(knots: Floats) -> str:
    """The ranks of a sample are uneven, which would put kinks into a smooth effect."""
    if len(knots) < _MANY_KNOTS:
        return "rank"
    ranks, scales = np.linspace(0, 1, len(knots)), ["linear", "log"] if knots[0] >= 0 else ["linear"]
    gaps = {scale: np.abs(_scaled(knots, knots.tolist(), scale) - ranks).max() for scale in scales}
    best = min(gaps, key=gaps.__getitem__)
    return best if gaps[best] <= min(_EVEN / np.sqrt(len(knots)) + 0.1, 0.4) else "rank"
