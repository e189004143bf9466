"""Exact arithmetic built from gates, for constraints over too many values to tabulate."""

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from perfcamp.inventory.spaces.solving.circuit import FALSE, TRUE, Circuit

# An integer in two's complement: literals, lowest bit first. The last is the sign.
Word = tuple[int, ...]


class Ratio(NamedTuple):
    """A fraction whose numerator and denominator are binary numbers in a circuit."""

    top: Word
    bottom: Word  # positive


def word(number: int) -> Word:
    return _trim([TRUE if number >> bit & 1 else FALSE for bit in range(number.bit_length() + 1)])


def ratio(number: int | Fraction) -> Ratio:
    return Ratio(word(number.numerator), word(number.denominator))


def whole(bits: Sequence[int]) -> Ratio:
    """The number that the bits spell without a sign."""
    return Ratio(_trim([*bits, FALSE]), word(1))


def _trim(bits: list[int]) -> Word:
    while len(bits) > 1 and bits[-1] == bits[-2]:
        bits.pop()
    return tuple(bits)


def _widen(bits: Word, width: int) -> Word:
    return bits + bits[-1:] * (width - len(bits))


class Arithmetic:
    """Adds the gates that compute with such fractions to a circuit."""

    def __init__(self, circuit: Circuit) -> None:
        self._gates = circuit

    def add(self, left: Ratio, right: Ratio) -> Ratio:
        first, second, bottom = self._align(left, right)
        return Ratio(self._sum(first, second), bottom)

    def negate(self, number: Ratio) -> Ratio:
        return Ratio(self._difference(word(0), number.top), number.bottom)

    def multiply(self, left: Ratio, right: Ratio) -> Ratio:
        return Ratio(self._product(left.top, right.top), self._product(left.bottom, right.bottom))

    def invert(self, number: Ratio) -> Ratio:
        return Ratio(self._negated_if(number.top[-1], number.bottom), self._size(number.top))

    def absolute(self, number: Ratio) -> Ratio:
        return Ratio(self._size(number.top), number.bottom)

    def modulo(self, left: Ratio, right: Ratio) -> Ratio:
        """The remainder, which has the divisor's sign."""
        dividend, divisor, bottom = self._align(left, right)
        size, rest = self._size(divisor), word(0)
        for bit in reversed(self._size(dividend)):
            rest = _trim([bit, *rest])
            less = self._difference(rest, size)
            rest = _trim([*self._choose(less[-1], rest, less)[: len(size) - 1], FALSE])
        signs_differ = self._gates.differ(dividend[-1], divisor[-1])
        wraps = self._gates.all([signs_differ, self._gates.any(rest)])
        if wraps != FALSE:
            rest = self._choose(wraps, self._difference(size, rest), rest)
        return Ratio(self._negated_if(divisor[-1], rest), bottom)

    def smaller(self, left: Ratio, right: Ratio) -> Ratio:
        first, second, bottom = self._align(left, right)
        return Ratio(self._choose(self._less(first, second), first, second), bottom)

    def larger(self, left: Ratio, right: Ratio) -> Ratio:
        first, second, bottom = self._align(left, right)
        return Ratio(self._choose(self._less(first, second), second, first), bottom)

    def compare(self, operator: str, left: Ratio, right: Ratio) -> int:
        first, second, _ = self._align(left, right)
        if operator in ("==", "!="):
            width = max(len(first), len(second))
            unequal = FALSE
            for bits in zip(_widen(first, width), _widen(second, width), strict=True):
                unequal = self._gates.any([unequal, self._gates.differ(*bits)])
            return unequal if operator == "!=" else -unequal
        less = self._less(first, second) if operator in ("<", ">=") else self._less(second, first)
        return less if operator in ("<", ">") else -less

    def _align(self, left: Ratio, right: Ratio) -> tuple[Word, Word, Word]:
        """Both tops over one bottom."""
        if left.bottom == right.bottom:
            return left.top, right.top, left.bottom
        return (
            self._product(left.top, right.bottom),
            self._product(right.top, left.bottom),
            self._product(left.bottom, right.bottom),
        )

    def _less(self, left: Word, right: Word) -> int:
        width, less = max(len(left), len(right)), FALSE
        for place, (first, second) in enumerate(zip(_widen(left, width), _widen(right, width), strict=True)):
            less = self._gates.choose(
                self._gates.differ(first, second), first if place == width - 1 else second, less
            )
        return less

    def _sum(self, left: Word, right: Word, carry: int = FALSE) -> Word:
        width, bits = max(len(left), len(right)) + 1, []
        for first, second in zip(_widen(left, width), _widen(right, width), strict=True):
            unequal = self._gates.differ(first, second)
            bits.append(self._gates.differ(unequal, carry))
            carry = self._gates.choose(unequal, carry, first)
        return _trim(bits)

    def _difference(self, left: Word, right: Word) -> Word:
        return self._sum(left, tuple(-bit for bit in right), TRUE)

    def _product(self, left: Word, right: Word) -> Word:
        if all(abs(bit) == TRUE for bit in left):
            left, right = right, left
        total = word(0)
        for place, bit in enumerate(right):
            if bit != FALSE:
                term = _trim([FALSE] * place + [self._gates.all([bit, other]) for other in left])
                total = self._difference(total, term) if place == len(right) - 1 else self._sum(total, term)
        return total

    def _choose(self, test: int, then: Word, otherwise: Word) -> Word:
        width = max(len(then), len(otherwise))
        pairs = zip(_widen(then, width), _widen(otherwise, width), strict=True)
        return _trim([self._gates.choose(test, *pair) for pair in pairs])

    def _negated_if(self, test: int, bits: Word) -> Word:
        return bits if test == FALSE else self._choose(test, self._difference(word(0), bits), bits)

    def _size(self, bits: Word) -> Word:
        return _trim([*self._negated_if(bits[-1], bits), FALSE])
