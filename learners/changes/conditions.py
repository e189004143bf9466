"""The simple conditions on one option that a region is made of, and who meets each."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from perfcamp.inventory.spaces.evaluation import Evaluation
from perfcamp.inventory.spaces.expressions import (
    Call,
    Expression,
    Name,
    call,
    conjuncts,
    joined,
    names,
    unparse,
)
from perfcamp.inventory.spaces.options import Configuration, Option, Value, as_constant
from perfcamp.inventory.spaces.parser import parse
from perfcamp.inventory.spaces.space import Space
from perfcamp.learners.regions import Marks
from perfcamp.learners.spacing import spread

_MOST_THRESHOLDS = 40
_MOST_VALUES = 8  # of a number, up to which each may be a region of its own
_MOST_LEVELS = 200  # of a choice, for the same


class Conditions:
    """Conditions on a pool of configurations. `meets` has a row for each condition.

    Of conditions that the same configurations meet, only the plainest is kept.
    """

    def __init__(self, space: Space, pool: Sequence[Configuration]) -> None:
        self._options, self.pool = space.options, pool
        self._key, self._places = space.key, {space.key(row): place for place, row in enumerate(pool)}
        self._columns: dict[str, tuple[list[Value | None], NDArray[np.intp]]] = {}
        for name in space.options:
            codes: dict[Value | None, int] = {}
            places = [codes.setdefault(row[name], len(codes)) for row in pool]
            self._columns[name] = list(codes), np.array(places)
        self.varying = [space.options[name] for name, (values, _) in self._columns.items() if len(values) > 1]
        # The names of a list have no order, and so nothing in common.
        self.is_list = not self.varying or [option.kind for option in self.varying] == ["choice"]

    @property
    def meets(self) -> Marks:
        return self._distinct[1]

    def place(self, configuration: Configuration) -> int:
        return self._places[self._key(configuration)]

    def has(self, configuration: Configuration) -> bool:
        return configuration.keys() == self._options.keys() and self._key(configuration) in self._places

    def text(self, conditions: Sequence[int]) -> str:
        """That all of these hold, in the language of constraints."""
        return unparse(joined("and", [self._distinct[0][place] for place in sorted(conditions)]))

    def inside(self, text: str) -> Marks:
        """The configurations that meet a `text`."""
        parts = conjuncts(parse(text, "a region").expression)
        return np.asarray(np.all([self._meeting(part) for part in parts], axis=0))

    @cached_property
    def _distinct(self) -> tuple[list[Expression], Marks]:
        every = [
            simple
            for name, option in self._options.items()
            if not self.is_list
            for simple in _simple(option, self._columns[name][0])
        ]
        kept: dict[bytes, Expression] = {}
        for simple in sorted(every, key=_is_negative):
            if (marks := self._meeting(simple)).any() and not marks.all():
                kept.setdefault(marks.tobytes(), simple)
        order = {id(simple): place for place, simple in enumerate(every)}
        found = sorted(kept.values(), key=lambda simple: order[id(simple)])
        return found, np.array(list(map(self._meeting, found)), dtype=bool).reshape(-1, len(self.pool))

    def _meeting(self, condition: Expression) -> Marks:
        if not (mentioned := names(condition)):
            return np.ones(len(self.pool), dtype=bool)
        values, codes = self._columns[mentioned[0]]
        truths = (Evaluation(self._options, {mentioned[0]: value}).truth(condition) for value in values)
        return np.array([truth is True for truth in truths])[codes]


def pinned(configuration: Configuration) -> str:
    """The condition that this configuration meets, and no other."""
    return unparse(
        joined("and", [_equal(name, value) for name, value in configuration.items() if value is not None])
    )


def enclosing(marked: Sequence[Configuration], others: Sequence[Configuration]) -> str:
    """A short condition that the marked configurations meet, and none of the others. Empty if none does."""
    bounds: list[tuple[Expression, set[int]]] = []  # each with the others that it keeps out
    for name in marked[0]:
        for condition, holds in _bounds(name, [row[name] for row in marked]):
            bounds.append(
                (condition, {place for place, row in enumerate(others) if not holds(row.get(name))})
            )
    left, parts = set(range(len(others))), []
    while left and bounds:
        condition, kept_out = max(bounds, key=lambda bound: len(bound[1] & left))
        if not kept_out & left:
            break
        left -= kept_out
        parts.append(condition)
    return "" if left else unparse(joined("and", parts))


def _bounds(name: str, seen: Sequence[Value | None]) -> Iterator[tuple[Expression, Callable[[Any], bool]]]:
    """The tightest conditions on one option that all these values meet, each with its test."""
    if None in seen:
        return
    values = sorted(
        {value for value in seen if value is not None}, key=lambda value: (isinstance(value, str), value)
    )
    if len(values) > 1 and not any(isinstance(value, str | bool) for value in values):
        low, high = values[0], values[-1]
        yield call(">=", Name(name), as_constant(low)), lambda value: value is not None and value >= low
        yield call("<=", Name(name), as_constant(high)), lambda value: value is not None and value <= high
    if len(values) <= _MOST_VALUES:
        yield joined("or", [_equal(name, value) for value in values]), values.__contains__


def _simple(option: Option, seen: Sequence[Value | None]) -> Iterator[Expression]:
    name, values = Name(option.name), sorted(value for value in seen if value is not None)
    if option.kind == "switch":
        yield from (name, call("not", name))
    elif option.kind == "choice":
        yield from (
            call(sign, name, as_constant(value)) for sign in ("==", "!=") for value in values[:_MOST_LEVELS]
        )
    elif values:
        yield from (_equal(option.name, value) for value in values if len(values) <= _MOST_VALUES)
        for place in spread(np.arange(len(values) - 1), _MOST_THRESHOLDS).astype(int).tolist():
            yield from (
                call("<=", name, as_constant(values[place])),
                call(">=", name, as_constant(values[place + 1])),
            )
    if None in seen:
        yield from (call("active", name), call("not", call("active", name)))


def _equal(name: str, value: Value) -> Expression:
    if isinstance(value, bool):
        return Name(name) if value else call("not", Name(name))
    return call("==", Name(name), as_constant(value))


def _is_negative(condition: Expression) -> bool:
    return isinstance(condition, Call) and condition.operator in ("not", "!=")
