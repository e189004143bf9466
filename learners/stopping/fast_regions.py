"""The error that a small region of very fast configurations may still hide, once some of it has been run.

Taking a slow configuration for a fast one costs at most 100%, but the opposite mistake costs thousands. An
audit's draws hardly ever meet such a region, and a model fits its few rows without knowing where it ends.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from perfcamp.learners.errors import Floats, Indices
from perfcamp.learners.models.features import encode, learn_columns
from perfcamp.learners.regions import Marks

_LEAST_FACTOR = 3  # between the slowest of the fast rows and the fastest of the others
_MOST_SHARE = 0.35
_MOST_ROWS = 2000  # with more, the audit meets every region that matters
_FAR_OFF = 1.25  # a prediction, over the slowest row of its region
_CHANCE = 0.5  # that a region goes on past one of its bounds, if no row speaks against that


class Doubts(NamedTuple):
    """What each candidate may add to the error."""

    errors: Floats  # expected relative errors
    bounds: Indices  # how many of a region's bounds it lies outside

    def most_telling(self, count: int) -> list[int]:
        """The places of those to run. One that is outside few bounds settles most."""
        order = np.lexsort([-self.errors, self.bounds])
        return list(order[self.errors[order] > 0][:count].tolist())


def fast_rows(values: Floats) -> Marks | None:
    """None unless a few rows are many times faster than all the others."""
    ordered = np.sort(values)[: int(_MOST_SHARE * len(values)) + 1]
    if len(values) > _MOST_ROWS or len(ordered) < 3 or ordered[0] <= 0:
        return None
    ratios = ordered[2:] / ordered[1:-1]  # a single row counts as a gross error already
    return values <= ordered[1 + ratios.argmax()] if ratios.max() >= _LEAST_FACTOR else None


def doubts(
    frame: pd.DataFrame, values: Floats, fast: Marks, predict: Callable[[pd.DataFrame], Floats]
) -> Doubts:
    """`frame` has the measured rows and then the candidates, which are a uniform draw.

    A region is a box around fast rows. A candidate may belong to it if the box can be widened to hold the
    candidate without holding a slow row.
    """
    rows, candidates = np.split(encode(learn_columns(frame), frame), [len(values)])
    predicted = predict(frame.iloc[len(values) :])
    errors, bounds = np.zeros(len(candidates)), np.zeros(len(candidates), dtype=np.intp)
    for members in _regions(rows, fast):
        low, high, own = rows[members].min(axis=0), rows[members].max(axis=0), values[members]
        for place in np.flatnonzero(predicted > _FAR_OFF * own.max()):
            candidate = candidates[place]
            if not _holds_any(np.minimum(low, candidate), np.maximum(high, candidate), rows[~fast]):
                outside = int(((candidate < low) | (candidate > high)).sum())
                error = _CHANCE**outside * (predicted[place] / np.exp(np.log(own).mean()) - 1)
                if error > errors[place]:
                    errors[place], bounds[place] = error, outside
    return Doubts(errors, bounds)


def _regions(rows: Floats, fast: Marks) -> Iterator[list[int]]:
    """Groups of at least two fast rows, each in a box that holds no slow row."""
    left = np.flatnonzero(fast).tolist()
    while left:
        members = [left[0]]
        for row in left[1:]:
            wider = rows[[*members, row]]
            if not _holds_any(wider.min(axis=0), wider.max(axis=0), rows[~fast]):
                members.append(row)
        left = [row for row in left if row not in members]
        if len(members) > 1:
            yield members


def _holds_any(low: Floats, high: Floats, rows: Floats) -> bool:
    return bool(((rows >= low) & (rows <= high)).all(axis=1).any())
