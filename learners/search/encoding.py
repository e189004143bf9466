"""Configurations as the surrogates of a search see them."""

import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd

from perfcamp.learners.errors import Floats, Indices
from perfcamp.learners.models.features import UnseenLevelWarning, encode, learn_columns
from perfcamp.learners.models.gaussian.inputs import Inputs
from perfcamp.learners.regions import Marks

_POWER_PRIOR, _VALUE_PRIOR = -3.0, -5.7  # the logarithms of those inputs' weights
_MOST_VALUES, _MOST_VALUE_INPUTS = 20, 150  # of one number, and of all


class Encoded(NamedTuple):
    """Configurations, their features, and the inputs of a Gaussian process."""

    frame: pd.DataFrame
    features: Floats
    inputs: Floats

    def rows(self, places: Indices) -> "Encoded":
        return Encoded(self.frame.iloc[places], self.features[places], self.inputs[places])


class Encoder:
    """Learns from configurations that stand for the space how to encode any.

    The best value of a number is often a peak that no smooth curve predicts. So beside the inputs of a model
    there is one for each of a few values, and one for being a power of two, as hardware often likes.
    """

    def __init__(self, frame: pd.DataFrame) -> None:
        self._columns = learn_columns(frame)
        self._inputs = Inputs.learn(encode(self._columns, frame))
        numbers = {place: np.array(own) for place, own in enumerate(self._inputs.knots) if len(own) > 2}
        self._sizes = [
            place
            for place, own in numbers.items()
            if (own == own.round()).all() and own[0] >= 0 and 0 < _is_power_of_two(own).mean() < 1
        ]
        values = [(place, knot) for place, own in numbers.items() if len(own) <= _MOST_VALUES for knot in own]
        self._values = values if len(values) <= _MOST_VALUE_INPUTS else []
        self.priors = np.array(
            [*self._inputs.priors, *[_POWER_PRIOR] * len(self._sizes), *[_VALUE_PRIOR] * len(self._values)]
        )

    def __call__(self, frame: pd.DataFrame) -> Encoded:
        with warnings.catch_warnings(action="ignore", category=UnseenLevelWarning):
            features = encode(self._columns, frame)
        inputs = [
            self._inputs.of(features),
            _is_power_of_two(features[:, self._sizes]),
            *(features[:, place] == value for place, value in self._values),
        ]
        return Encoded(frame, features, np.column_stack(inputs))


def _is_power_of_two(values: Floats) -> Marks:
    """Zero counts as one."""
    return np.asarray(np.frexp(np.maximum(values, 1))[0] == 0.5)
