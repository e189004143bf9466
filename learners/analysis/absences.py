"""Regions of a large table in which an option all but never has some value.

They show the constraints that tie three or more options, and those that a few odd rows break. For each
option, a tree predicts its value from the other options. A value is absent from a leaf that has far fewer
rows with it than its share of the table leads one to expect.
"""

import random
from bisect import bisect
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from sklearn.tree import DecisionTreeClassifier

from perfcamp.inventory.spaces.options import Option, Value
from perfcamp.inventory.spaces.space import Key, Space
from perfcamp.learners.regions import Marks

_EXPECTED, _MOST_SHARE = 20, 0.03  # rows that a leaf should have with a value, and the share of those it has
_LEAF_ROWS, _MOST_ROWS = 20, 20_000
_MOST_OPTIONS, _MOST_VALUES = 100, 32


class Absences:
    """Workloads play no part, since a table seldom lacks their rows for being impossible."""

    def __init__(self, space: Space, rows: Sequence[Key]) -> None:
        self._options = {
            place: own for place, own in enumerate(space.options.values()) if not own.is_workload
        }
        self._rules: list[tuple[int, DecisionTreeClassifier, NDArray[np.float32], Marks]] = []
        if not 2 < len(self._options) <= _MOST_OPTIONS or len(rows) < 4 * _EXPECTED:
            return
        codes = np.unique(self._codes(random.Random(0).sample(rows, min(len(rows), _MOST_ROWS))), axis=0)
        for column, cells in enumerate(codes.T):
            values, classes = np.unique(cells, return_inverse=True)
            if not 1 < len(values) <= _MOST_VALUES:
                continue
            tree = DecisionTreeClassifier(min_samples_leaf=_LEAF_ROWS, random_state=0)
            leaves = tree.fit(others := np.delete(codes, column, axis=1), classes).apply(others)
            counts = np.zeros((tree.tree_.node_count, len(values)))
            np.add.at(counts, (leaves, classes), 1)
            expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / len(codes)
            if (is_absent := (expected >= _EXPECTED) & (counts <= _MOST_SHARE * expected)).any():
                self._rules.append((column, tree, values, is_absent))

    @property
    def are_any(self) -> bool:
        return bool(self._rules)

    def fits(self, keys: Sequence[Key]) -> Marks:
        fitting = np.ones(len(keys), dtype=bool)
        if not (self._rules and keys):
            return fitting
        codes = self._codes(keys)
        for column, tree, values, is_absent in self._rules:
            classes = np.searchsorted(values, codes[:, column]).clip(max=len(values) - 1)
            is_known = values[classes] == codes[:, column]
            fitting &= ~(is_known & is_absent[tree.apply(np.delete(codes, column, axis=1)), classes])
        return fitting

    def _codes(self, keys: Sequence[Key]) -> NDArray[np.float32]:
        columns = (_places(option, [key[place] for key in keys]) for place, option in self._options.items())
        return np.column_stack(list(columns)).astype(np.float32)


def _places(option: Option, cells: list[Value | None]) -> list[float]:
    """Each value's place among the option's. A number between two of them stands between their places."""
    places: dict[Value | None, float] = {None: -1}
    for value in set(cells) - {None}:
        place = option.position(value)
        places[value] = bisect(option.values, value) - 0.5 if place is None else place  # type: ignore[type-var]
    return list(map(places.__getitem__, cells))
