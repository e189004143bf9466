"""An option and the values that it can take."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from typing import Literal, overload

from inventory.spaces.expressions import Condition

Value = bool | int | float | str
Kind = Literal["switch", "choice", "number"]

# A value for every option of a space. None marks an inactive option.
Configuration = dict[str, Value | None]

MAX_STEPS = 10**18


def exact(number: int | float) -> Fraction:
    """The number as it is written in decimal, so that 0.1 is one tenth."""
    return Fraction(Decimal(repr(number)))


def plain(number: int | Fraction) -> int | float:
    """An exact number as an option's value."""
    return number.numerator if number.denominator == 1 else float(number)


def number_text(number: int | float) -> str:
    """The number without an exponent, which many programs cannot read."""
    return format(Decimal(repr(number)), "f")


@dataclass(frozen=True)
class NumberRange(Sequence[int | float]):
    """Evenly spaced numbers, computed on demand and without rounding drift."""

    first: int | float
    step: int | float
    length: int

    @classmethod
    def between(cls, low: int | float, high: int | float, step: int | float) -> "NumberRange":
        return cls(low, step, (exact(high) - exact(low)) // exact(step) + 1)

    @property
    def is_too_fine(self) -> bool:
        """Whether there are too many values, or neighbours that floats cannot tell apart."""
        if self.length > MAX_STEPS:
            return True
        decimals = isinstance(self.first, float) or isinstance(self.step, float)
        return decimals and self.step < 2 * math.ulp(max(abs(self[0]), abs(self[-1])))

    def __len__(self) -> int:
        return self.length

    @overload
    def __getitem__(self, index: int) -> int | float: ...
    @overload
    def __getitem__(self, index: slice) -> list[int | float]: ...
    def __getitem__(self, index: int | slice) -> int | float | list[int | float]:
        if isinstance(index, slice):
            return [self[position] for position in range(self.length)[index]]
        position = range(self.length)[index]
        if isinstance(self.first, int) and isinstance(self.step, int):
            return self.first + position * self.step
        return float(exact(self.first) + position * exact(self.step))

    def position(self, number: int | float) -> int | None:
        if isinstance(number, int) and isinstance(self.first, int) and isinstance(self.step, int):
            position = (number - self.first) // self.step
        else:
            position = round((exact(number) - exact(self.first)) / exact(self.step))
        return position if 0 <= position < self.length and self[position] == number else None


@dataclass(frozen=True)
class Option:
    """A switch (False, True), a choice (text) or a number (in rising order)."""

    name: str
    kind: Kind
    values: Sequence[Value]
    when: Condition | None = None  # it is active only while this holds
    default: Value | None = None
    on: str = "true"  # what a switch writes
    off: str = "false"
    prefix: str = ""  # written around a choice or a number
    suffix: str = ""
    silent: bool = False  # a choice or a number that writes nothing
    gaps: bool = False  # a table leaves it inactive in some rows, by no stated rule
    parent: str | None = None  # its place in a feature tree, which constraints enforce
    role: str = ""  # under that parent: mandatory, optional, alternative, or, or a range such as [1..2]

    def position(self, value: Value | None) -> int | None:
        """Where the value stands in `values`, or None if it is not one of them."""
        if not isinstance(self.values, NumberRange):
            return self._positions.get(value)
        return self.values.position(value) if isinstance(value, int | float) else None

    def spaced(self, count: int) -> list[int]:
        """So many places in `values`, evenly spaced from the first to the last."""
        return [(len(self.values) - 1) * step // (count - 1) for step in range(count)]

    def word(self, value: Value) -> str:
        """What reaches the program."""
        if self.kind == "switch":
            return self.on if value else self.off
        if self.silent:
            return ""
        return self.prefix + (value if isinstance(value, str) else number_text(value)) + self.suffix

    @property
    def conditional(self) -> bool:
        return self.when is not None or self.gaps

    @cached_property
    def _positions(self) -> dict[Value | None, int]:
        return {value: position for position, value in enumerate(self.values)}
