"""The constraints that a table's rows imply, where nobody has stated any."""

import math
from collections.abc import Sequence
from itertools import compress
from operator import itemgetter

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import null_space

from perfcamp.inventory.spaces.options import Configuration, Option, Value
from perfcamp.inventory.spaces.space import Key, Space
from perfcamp.learners.analysis.absences import Absences
from perfcamp.learners.analysis.choices import Choices
from perfcamp.learners.errors import Indices
from perfcamp.learners.regions import Marks

_EXPECTED = 5  # rows with a pair of values. If fewer were to be expected, its absence says nothing.
_CHANCE = 0.05  # that any pair with a number is taken to clash, if none does
_SPARE_ROWS = 8  # beyond the rank, so that an equation does not hold by chance
_MOST_VALUES, _MOST_NUMBERS = 3000, 32  # in all, and of one option


class ImpliedConstraints:
    """Pairs of values that never occur together, and equations such as that one of some switches is on.

    A large table also has `Absences`. A configuration of the table always fits. It is one piece of evidence,
    however many workloads it was measured on.
    """

    def __init__(self, space: Space, rows: Sequence[Key]) -> None:
        self._chosen = [not option.is_workload for option in space.options.values()]
        self._known = {tuple(compress(row, self._chosen)): row for row in rows}
        rows = list(self._known.values())
        self.choices, self._absences = Choices(space, rows), Absences(space, rows)
        self._names, options = list(space.options), list(space.options.values())
        columns = enumerate(zip(options, zip(*rows, strict=True), strict=True))
        self._values = [
            (place, value) for place, (option, cells) in columns for value in _counted_values(option, cells)
        ][:_MOST_VALUES]
        marks = self._marks(rows, np.arange(len(self._values)))
        together, counts = marks.T @ marks, marks.sum(axis=0)
        places = np.array([place for place, _ in self._values], dtype=np.intp)
        is_apart = (together == 0) & (places[:, None] != places)
        self._missing = np.where(is_apart, np.outer(counts, counts) / len(rows), 0)  # the rows to expect
        is_number = np.array(
            [options[at].kind == "number" and value is not None for at, value in self._values], bool
        )
        # Numbers have many pairs of values, of which some are missing by chance.
        of_numbers = max(math.log(max(len(places), 1) ** 2 / 2 / _CHANCE), _EXPECTED)
        least = np.where(is_number[:, None] | is_number, of_numbers, _EXPECTED)
        clashes, equations = self._missing >= least, _equations(marks, ~is_number)
        self._bound = np.flatnonzero(clashes.any(axis=0) | (np.abs(equations[:-1]) > 1e-6).any(axis=1))
        self._clashes = clashes[np.ix_(self._bound, self._bound)].astype(np.float32)
        self._equations, self._constants = equations[self._bound], equations[-1]

    @property
    def are_any(self) -> bool:
        return bool(len(self._bound) or self.choices.members) or self._absences.are_any

    def fits(self, keys: Sequence[Key]) -> Marks:
        fitting = np.ones(len(keys), dtype=bool)
        asked = enumerate(keys if self.are_any else ())
        if new := [row for row, key in asked if tuple(compress(key, self._chosen)) not in self._known]:
            some = [keys[row] for row in new]
            fitting[new] = self._keep_rules(some) & self._absences.fits(some) & self.choices.are_made(some)
        return fitting

    def _keep_rules(self, keys: Sequence[Key]) -> Marks:
        marks = self._marks(keys, self._bound)
        clashing = ((marks @ self._clashes) * marks).any(axis=1)
        return np.asarray(~clashing & (np.abs(marks @ self._equations + self._constants) < 1e-4).all(axis=1))

    def unseen_pair(self, key: Key, is_clash: bool = False) -> Configuration:
        """Two of its values that no row has together: the pair whose absence is most striking, if any."""
        held = np.array([n for n, (place, value) in enumerate(self._values) if key[place] == value], np.intp)
        if is_clash:
            held = held[np.isin(held, self._bound)]
            inner = np.searchsorted(self._bound, held)
            missing = self._missing[np.ix_(held, held)] * self._clashes[np.ix_(inner, inner)]
        else:
            missing = self._missing[np.ix_(held, held)]
        if not missing.any():
            return {}
        pair = (self._values[held[at]] for at in np.unravel_index(missing.argmax(), missing.shape))
        return {self._names[place]: value for place, value in pair}

    def _marks(self, keys: Sequence[Key], wanted: Indices) -> NDArray[np.float32]:
        marks, cells = np.zeros((len(wanted), len(keys)), np.float32), dict[int, NDArray[np.object_]]()
        for row, (place, value) in enumerate(map(self._values.__getitem__, wanted)):
            if place not in cells:
                cells = {place: np.array(list(map(itemgetter(place), keys)), dtype=object)}
            marks[row] = cells[place] == value
        return marks.T


def _counted_values(option: Option, cells: Sequence[Value | None]) -> list[Value | None]:
    """Of a number with many values, only whether it is inactive."""
    if option.is_workload:
        return []
    values = list(dict.fromkeys(cells))
    if option.kind == "number" and len(values) > _MOST_NUMBERS:
        return [None] if None in values else []
    return values


def _equations(marks: NDArray[np.float32], is_used: Marks) -> NDArray[np.float64]:
    """A column for each: a factor for each value, and last a constant. None without enough rows."""
    used = np.column_stack([marks[:, is_used], np.ones(len(marks), np.float32)])
    found = np.zeros((len(is_used) + 1, 0))
    if len(used) < used.shape[1]:  # the rank is then found sooner from the rows
        rank = np.linalg.matrix_rank((used @ used.T).astype(float), hermitian=True)
        if len(used) < rank + _SPARE_ROWS:
            return found
    basis = null_space((used.T @ used).astype(float), 1e-10)
    if len(used) >= used.shape[1] - basis.shape[1] + _SPARE_ROWS:
        found = np.zeros((len(is_used) + 1, basis.shape[1]))
        found[np.append(is_used, True)] = basis
    return found
