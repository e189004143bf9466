"""Logic gates, written as clauses.

A literal is a variable's number, negative for its negation. Every gate's output is fixed by its
inputs, so gates never change the number of solutions.
"""

from collections.abc import Iterable, Sequence
from itertools import pairwise

TRUE, FALSE = 1, -1

Clause = tuple[int, ...]


class Circuit:
    """A growing set of clauses, in which each logic gate is a literal."""

    def __init__(self) -> None:
        self.variables = 1
        self.clauses: list[Clause] = [(TRUE,)]
        self._gates: dict[tuple[object, ...], int] = {}

    def variable(self) -> int:
        self.variables += 1
        return self.variables

    def require(self, literals: Iterable[int]) -> None:
        """At least one of the literals holds."""
        distinct = set(literals) - {FALSE}
        if TRUE not in distinct and not any(-literal in distinct for literal in distinct):
            self.clauses.append(tuple(sorted(distinct)) or (FALSE,))

    def all(self, literals: Iterable[int]) -> int:
        inputs = set(literals) - {TRUE}
        if FALSE in inputs or any(-literal in inputs for literal in inputs):
            return FALSE
        if len(inputs) <= 1:
            return next(iter(inputs), TRUE)
        key = ("all", *sorted(inputs))
        if key not in self._gates:
            output = self._gates[key] = self.variable()
            self.clauses.extend((-output, literal) for literal in sorted(inputs))
            self.require([output, *(-literal for literal in inputs)])
        return self._gates[key]

    def any(self, literals: Iterable[int]) -> int:
        return -self.all(-literal for literal in literals)

    def choose(self, test: int, then: int, otherwise: int) -> int:
        if test < 0:
            test, then, otherwise = -test, otherwise, then
        if test == TRUE or then == otherwise:
            return then
        if then < 0:
            return -self.choose(test, -then, -otherwise)
        if then == TRUE:
            return self.any([test, otherwise])
        if abs(otherwise) == TRUE:
            return self.any([-test, then]) if otherwise == TRUE else self.all([test, then])
        key = ("choose", test, then, otherwise)
        if key not in self._gates:
            output = self._gates[key] = self.variable()
            for branch, value in ((-test, then), (test, otherwise)):
                self.require([branch, -value, output])
                self.require([branch, value, -output])
        return self._gates[key]

    def differ(self, left: int, right: int) -> int:
        if abs(left) == abs(right):
            return FALSE if left == right else TRUE
        return self.choose(left, -right, right)

    def at_least(self, count: int, literals: Iterable[int]) -> int:
        """Whether `count` or more literals hold. For large counts or many counts, `sort` is cheaper."""
        reached = [TRUE] + [FALSE] * count
        for literal in literals:
            reached[1:] = [
                self.any([so_far, self.all([literal, less])]) for less, so_far in pairwise(reached)
            ]
        return reached[count]

    def sort(self, literals: Sequence[int]) -> list[int]:
        """Output k says that more than k of the literals hold. This is Batcher's odd-even merge sort."""
        if len(literals) <= 1:
            return list(literals)
        half = len(literals) // 2
        return self._merge(self.sort(literals[:half]), self.sort(literals[half:]))

    def _merge(self, left: list[int], right: list[int]) -> list[int]:
        if not left or not right:
            return left + right
        if len(left) == len(right) == 1:
            return [self.any(left + right), self.all(left + right)]
        first, *evens = self._merge(left[::2], right[::2])
        odds = self._merge(left[1::2], right[1::2])
        pairs = (self._merge(evens[n : n + 1], odds[n : n + 1]) for n in range(max(len(evens), len(odds))))
        return [first, *(literal for pair in pairs for literal in pair)]

    def member(self, bits: Sequence[int], patterns: Iterable[int]) -> int:
        """Whether the bits, lowest first, spell one of the numbers."""
        level = dict.fromkeys(patterns, TRUE)
        for bit in bits:
            level = {
                rest: self.choose(bit, level.get(2 * rest + 1, FALSE), level.get(2 * rest, FALSE))
                for rest in dict.fromkeys(pattern >> 1 for pattern in level)
            }
        return level.get(0, FALSE)
