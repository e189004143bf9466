"""The terms of a performance-influence model: products of switches, choices and functions of numbers."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from perfcamp.inventory.errors import InputError
from perfcamp.learners.errors import Floats
from perfcamp.learners.models.features import Feature

_SHAPES: dict[str, Callable[[Floats], Floats]] = {
    "{}": lambda x: x,
    "{}^2": np.square,
    "log2({})": np.log2,
    "(1/{})": np.reciprocal,
    "active({})": np.ones_like,
}


class Factor(NamedTuple):
    """A function of one feature. It is zero while that is inactive."""

    feature: int
    shape: str

    def values(self, matrix: Floats, features: Sequence[Feature]) -> Floats:
        column, feature = matrix[:, self.feature], features[self.feature]
        with np.errstate(all="ignore"):
            values = np.where(column == feature.gap, 0.0, _SHAPES[self.shape](column))
        if not np.isfinite(values).all():
            why = f"the factor {self.text(features)} has no value at {column[~np.isfinite(values)][0]:g}"
            raise InputError(feature.option, why, "Predict nearer to the values that were measured.")
        return values

    def text(self, features: Sequence[Feature]) -> str:
        option, level, *_ = features[self.feature]
        return self.shape.format(option if level is None else f"[{option} = {level}]")


Term = tuple[Factor, ...]


def factors_of(matrix: Floats, features: Sequence[Feature]) -> list[Factor]:
    """The factors that these rows can tell apart."""
    factors = []
    for place, feature in enumerate(features):
        active = matrix[:, place] != feature.gap
        values = np.unique(matrix[active, place])
        shapes = ["{}"] if len(values) > 1 else []
        if len(values) > 2:
            shapes += ["{}^2", "log2({})", "(1/{})"] if values[0] > 0 else ["{}^2"]
        if len(values) and not active.all():
            shapes.append("active({})")
        factors += [Factor(place, shape) for shape in shapes]
    return factors


def term_matrix(terms: Sequence[Term], matrix: Floats, features: Sequence[Feature]) -> Floats:
    """A column for each term. The empty term is the constant."""
    columns = np.ones((len(matrix), len(terms)))
    for place, term in enumerate(terms):
        for factor in term:
            columns[:, place] *= factor.values(matrix, features)
    return columns
