"""An option and the values that it can take."""

import math
import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from typing import Literal, overload

from perfcamp.inventory.spaces.expressions import Condition, Constant

Value = bool | int | float | str
Kind = Literal["switch", "choice", "number"]

# A value for every option of a space. None marks an inactive option.
Configuration = dict[str, Value | None]

MAX_STEPS = 10**18
_DIGITS = 6  # of a continuous number that is drawn


def exact(number: int | float) -> Fraction:
    """The number as it is written in decimal, so that 0.1 is one tenth."""
    return Fraction(Decimal(repr(number)))


def plain(number: int | Fraction) -> int | float:
    """An exact number as an option's value."""
    return number.numerator if number.denominator == 1 else float(number)


def as_constant(value: Value) -> Constant:
    """An option's value as it stands in an expression."""
    return Constant(exact(value) if isinstance(value, float) else value)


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

    @classmethod
    def continuous(cls, low: float, high: float, is_logarithmic: bool) -> "NumberRange":
        """A range so fine that a draw has six digits of its own anywhere on the scale."""
        size = min(high - low, low) if is_logarithmic else high - low
        written = (int(Decimal(repr(end)).normalize().as_tuple().exponent) for end in (low, high) if end)
        exponent = min(math.floor(math.log10(size)) - _DIGITS, *written)
        return cls.between(
            low, high, float(f"1e{max(exponent, math.ceil(math.log10((high - low) / MAX_STEPS * 2)))}")
        )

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
        position = self.nearest(number)
        return position if self[position] == number else None

    def nearest(self, number: int | float) -> int:
        if isinstance(number, int) and isinstance(self.first, int) and isinstance(self.step, int):
            position = (2 * (number - self.first) + self.step) // (2 * self.step)
        else:
            position = round((exact(number) - exact(self.first)) / exact(self.step))
        return min(max(position, 0), self.length - 1)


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
    flag: str = ""  # a word that is written before the value
    is_continuous: bool = False  # any number between the ends of `values` is one of its own
    is_logarithmic: bool = False  # draws are uniform in its logarithm
    is_workload: bool = False  # it is given to the user, who does not choose it
    weights: Sequence[float] = ()  # of a workload's values, if they differ

    def position(self, value: Value | None) -> int | None:
        """Where the value stands in `values`, or None if it is not one of them."""
        values = self.values
        if not isinstance(values, NumberRange):
            return self._positions.get(value)
        if not isinstance(value, int | float):
            return None
        if self.is_continuous:
            return values.nearest(value) if values.first <= value <= values[-1] else None
        return values.position(value)

    def own(self, value: Value | None) -> Value | None:
        """The value as `values` has it, so that 2.0 is 2. None if it is not one of them."""
        if (place := self.position(value)) is None:
            return None
        return float(value or 0) if self.is_continuous else self.values[place]

    def at(self, share: float) -> int:
        """The place in `values` that is so far along the option's scale, from 0 to 1."""
        values = self.values
        if not (self.is_logarithmic and isinstance(values, NumberRange) and 0 < share < 1):
            return min(int(share * (len(values) - 1) + 0.5), len(values) - 1)
        number = values.first * (values[-1] / values.first) ** share
        digits = _DIGITS + max(0, math.ceil(math.log10(number / (values[-1] - values.first or 1))))
        return values.nearest(float(f"{number:.{digits}g}") if self.is_continuous else number)

    def share(self, place: int) -> float:
        """How far along the option's scale a place in `values` is."""
        values = self.values
        if self.is_logarithmic and isinstance(values, NumberRange) and len(values) > 1:
            return math.log(values[place] / values.first) / math.log(values[-1] / values.first)
        return place / max(len(values) - 1, 1)

    def draw(self, rng: random.Random) -> Value:
        """A random value, drawn uniformly on the option's scale."""
        values = self.values
        if not (self.is_logarithmic and isinstance(values, NumberRange)):
            return rng.choice(values)
        if self.is_continuous:
            return values[self.at(rng.random())]
        low, high = max(values.first - values.step / 2, values.first / 2), values[-1] + values.step / 2
        return values[values.nearest(low * (high / low) ** rng.random())]

    def spaced(self, count: int) -> list[int]:
        """Up to so many places in `values`, evenly spaced on its scale from the first to the last."""
        if self.is_logarithmic:
            return list(dict.fromkeys(self.at(step / (count - 1)) for step in range(count)))
        return [(len(self.values) - 1) * step // (count - 1) for step in range(count)]

    def some_values(self, most: int) -> list[Value]:
        """All of them, or if there are more than `most`, evenly spaced ones."""
        return (
            list(self.values) if len(self.values) <= most else [self.values[at] for at in self.spaced(most)]
        )

    def word(self, value: Value) -> str:
        """What reaches the program."""
        if self.kind == "switch":
            return self.on if value else self.off
        if self.silent:
            return ""
        return self.prefix + (value if isinstance(value, str) else number_text(value)) + self.suffix

    @property
    def default_or_first(self) -> Value:
        return self.values[0] if self.default is None else self.default

    @property
    def is_scaled(self) -> bool:
        """Whether its draws go by a scale, and not by counting configurations."""
        return self.is_continuous or self.is_logarithmic

    @property
    def conditional(self) -> bool:
        return self.when is not None or self.gaps

    @cached_property
    def _positions(self) -> dict[Value | None, int]:
        return {value: position for position, value in enumerate(self.values)}


def metrics_as_options(metrics: Iterable[str]) -> dict[str, Option]:
    """A numeric option for each metric, so that an expression can mention metrics."""
    return {name: Option(name, "number", ()) for name in metrics}


def sorted_values(configuration: Configuration) -> tuple[Value | None, ...]:
    """A key for a configuration where its space is not at hand: its values in the order of their names."""
    return tuple(map(configuration.get, sorted(configuration)))
