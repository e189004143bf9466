"""A Gaussian process's view of the features: ranks from 0 to 1, and steps where a number may jump."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from learners.errors import Floats
from learners.models.gaussian.process import WEIGHT_PRIOR

_MOST_KNOTS = 256
_MOST_STEPS = 8
_STEP_PRIOR = WEIGHT_PRIOR[0] - 2


@dataclass(frozen=True)
class Inputs:
    knots: list[list[float]]  # each feature's values, or quantiles of them

    @classmethod
    def learn(cls, features: Floats) -> "Inputs":
        return cls([_spread(np.unique(column), _MOST_KNOTS).tolist() for column in features.T])

    @cached_property
    def steps(self) -> list[tuple[int, float]]:
        """A feature, and a threshold between two of its values."""
        return [
            (feature, threshold)
            for feature, knots in enumerate(self.knots)
            if len(knots) > 2
            for threshold in _spread(np.add(knots[1:], knots[:-1]) / 2, _MOST_STEPS)
        ]

    @property
    def priors(self) -> Floats:
        """The logarithm of the weight that each input is expected to have."""
        return np.array([WEIGHT_PRIOR[0]] * len(self.knots) + [_STEP_PRIOR] * len(self.steps))

    def of(self, features: Floats) -> Floats:
        """A value outside the measured range counts as its nearest end."""
        pairs = zip(features.T, self.knots, strict=True)
        ranks = [np.interp(column, knots, np.linspace(0, 1, len(knots))) for column, knots in pairs]
        return np.column_stack(
            [*ranks, *(features[:, feature] > threshold for feature, threshold in self.steps)]
        )


def _spread(values: Floats, most: int) -> Floats:
    return np.take(values, np.unique(np.linspace(0, len(values) - 1, most).round()).astype(np.intp))
