"""A few items that stand for many."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

_T = TypeVar("_T", bound=np.generic)
_BINS = 6


def spread(items: NDArray[_T], most: int) -> NDArray[_T]:
    """At most so many, evenly spaced from the first to the last."""
    return items[np.linspace(0, len(items) - 1, min(most, len(items))).round().astype(np.intp)]


def varied(rows: Sequence[Sequence[Any]], had: Sequence[Sequence[Any]], count: int) -> list[int]:
    """The places of up to `count` rows that, with those `had`, show all values about equally often."""
    cells = list(zip(*map(_binned, zip(*rows, *had, strict=True)), strict=True))
    shown = Counter(cell for row in cells[len(rows) :] for cell in enumerate(row))
    left, picked = list(range(len(rows))), list[int]()
    while left and len(picked) < count:
        best = max(left, key=lambda place: sum(4.0 ** -shown[cell] for cell in enumerate(cells[place])))
        left.remove(best)
        picked.append(best)
        shown.update(enumerate(cells[best]))
    return picked


def _binned(column: Sequence[Any]) -> Sequence[Any]:
    """Many different numbers count as a few ranges."""
    if len(set(column)) <= _BINS or not all(isinstance(value, int | float) for value in column):
        return column
    low, high = min(column), max(column)
    return [min(int(_BINS * (value - low) / (high - low)), _BINS - 1) for value in column]
