"""Turning switches, choices and numbers into a matrix."""

import warnings
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from perfcamp.inventory.errors import InputError
from perfcamp.learners.errors import Floats
from perfcamp.learners.sizes import MAX_LEVELS

# How far below the lowest value an inactive number stands. Not round, so that no real value equals it.
_GAP = 2**0.5


class Feature(NamedTuple):
    """A column of the matrix."""

    option: str
    level: str | None  # for a choice
    gap: float | None  # what stands in for an inactive number or switch
    switch: bool

    def sides(self, threshold: float) -> tuple[str, str]:
        """In words, being at most the threshold and being above it."""
        if self.level is not None:
            return f"{self.option} != {self.level}", f"{self.option} = {self.level}"
        if self.switch and threshold > 0:
            return f"not {self.option}", self.option
        return f"{self.option} <= {threshold:g}", f"{self.option} > {threshold:g}"


@dataclass(frozen=True)
class Column:
    """How one option is encoded as features.

    A choice becomes a feature for each level. An inactive number stands in as `gap`, below all others.
    """

    name: str
    levels: list[str] | None = None
    gap: float = 0.0
    switch: bool = False

    @classmethod
    def learn(cls, name: str, cells: "pd.Series[Any]") -> "Column":
        known = cells.dropna()
        if not pd.api.types.is_numeric_dtype(known):
            if known.empty:  # a choice that has not been active yet
                return cls(name, [""])
            if any(isinstance(cell, str) for cell in known.unique()):
                return cls(name, _levels(name, known))
        numbers = known.to_numpy(dtype=float)
        low, span = (numbers.min(), np.ptp(numbers)) if len(numbers) else (0.0, 0.0)
        gap = float(low - _GAP * (span or abs(low) or 1))
        return cls(name, gap=gap, switch=bool(np.isin(numbers, (0, 1)).all()))

    @property
    def features(self) -> list[Feature]:
        if self.levels is None:
            return [Feature(self.name, None, self.gap, self.switch)]
        return [Feature(self.name, level, None, True) for level in self.levels]


class UnseenLevelWarning(UserWarning):
    """A choice has a value that the model was not trained on."""


def _levels(name: str, cells: "pd.Series[Any]") -> list[str]:
    levels = sorted({str(cell) for cell in cells.unique()})
    if len(levels) > MAX_LEVELS:
        why = f"has {len(levels):,} different words, and a learner takes at most {MAX_LEVELS:,}"
        raise InputError(f"the option '{name}'", why, "If it is a label or a date, remove its column.")
    return levels


def learn_columns(frame: pd.DataFrame) -> list[Column]:
    return [Column.learn(str(name), cells) for name, cells in frame.items()]


def encode(columns: list[Column], frame: pd.DataFrame) -> Floats:
    """All numbers and switches are converted at once, since there may be thousands."""
    starts = np.cumsum([0, *(1 if column.levels is None else len(column.levels) for column in columns)])
    places = [place for place, column in enumerate(columns) if column.levels is None]
    numbers = frame.iloc[:, places].to_numpy(dtype=float, na_value=np.nan)
    for odd in np.flatnonzero(np.isinf(numbers).any(axis=0)):
        raise ValueError(f"The option '{columns[places[odd]].name}' holds infinity. Remove those rows.")
    numbers = np.where(np.isnan(numbers), [columns[place].gap for place in places], numbers)
    if len(places) == len(columns):
        return np.ascontiguousarray(numbers)
    matrix = np.zeros((len(frame), starts[-1]))
    matrix[:, starts[places]] = numbers
    for place, column in enumerate(columns):
        if column.levels is not None:
            matrix[:, starts[place] : starts[place + 1]] = _level_marks(
                column.name, column.levels, frame.iloc[:, place]
            )
    return matrix


def _level_marks(name: str, levels: list[str], cells: "pd.Series[Any]") -> Floats:
    codes, found = pd.factorize(cells)
    texts = [str(level) for level in found]
    if unseen := sorted(set(texts) - set(levels)):
        message = f"No training row has {name} = {', '.join(unseen)}, so its effect is unknown."
        warnings.warn(message, UnseenLevelWarning, stacklevel=2)
    places = {level: place for place, level in enumerate(levels)}
    rows = np.array([*(places.get(text, -1) for text in texts), -1])[codes]
    return np.asarray(rows[:, None] == np.arange(len(levels)), dtype=float)
