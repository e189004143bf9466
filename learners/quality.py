"""DECART's sample quality metric (equations 6 to 8): how far a sample is from its population."""

import numpy as np
import pandas as pd

from perfcamp.learners.errors import Floats, Indices


class SampleQuality:
    """Measures how far a sample's distribution is from its population's.

    A switch counts when it is on. Each value of a choice or a number counts as a feature of its own.

    Values of the metric count as the same if they round to the same multiple of `precision`.
    """

    def __init__(self, configurations: pd.DataFrame, values: Floats, precision: float = 1.0) -> None:
        self._features = [_classes(_selections(cells)) for _, cells in configurations.items()]
        self._values = _classes(pd.Series(np.round(values / precision)))

    def distance(self, sample: Indices) -> float:
        """The distance of these rows from the population. Smaller is better."""
        features = sum(_chi_squared(*classes, sample) for classes in self._features)
        return (features + _chi_squared(*self._values, sample)) / 2


def _selections(cells: "pd.Series[float]") -> "pd.Series[float]":
    return cells.where(cells == 1) if cells.dropna().isin([0, 1]).all() else cells


def _classes(cells: "pd.Series[float]") -> tuple[Indices, Floats]:
    """Each row's class, or -1 for none, and each class's share of the rows."""
    codes = pd.factorize(cells)[0]
    return codes, np.bincount(codes[codes >= 0]) / len(codes)


def _chi_squared(codes: Indices, shares: Floats, sample: Indices) -> float:
    drawn, expected = codes[sample], shares * len(sample)
    observed = np.bincount(drawn[drawn >= 0], minlength=len(shares))
    return float(((observed - expected) ** 2 / expected).sum())
