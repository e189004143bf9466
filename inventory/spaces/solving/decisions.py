"""A formula compiled into a graph of decisions, which numbers its solutions.

Numbering them gives the exact count and exactly uniform draws. Model counters give only the first,
and the samplers that are fast enough only approach the second.

The compiler decides one variable at a time, propagates, splits what is left into independent parts,
and compiles each distinct part once. Sets of variables and of clauses are bit masks.
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator, Sequence
from typing import NamedTuple

from perfcamp.inventory.spaces.solving.circuit import Clause
from perfcamp.inventory.spaces.solving.ordering import bits_of, elimination_order

# Effort is counted in steps, not seconds, so that a seed gives the same sample on every machine.
MAX_STEPS = 6_000_000
_MAX_VARIABLES = 30_000

_Part = tuple[int, int]  # its variables, and its unsatisfied clauses of three or more literals


class TooHardError(Exception):
    """The formula did not compile within the limit of effort."""


class _Branch(NamedTuple):
    """What remains of a formula after a decision: fixed and free variables, and independent parts."""

    solutions: int
    true: int  # the variables that it sets
    free: tuple[int, ...]
    decisions: tuple[_Decision, ...]


class _Decision(NamedTuple):
    """A variable's two branches, and the number of solutions under both."""

    solutions: int
    off: _Branch
    on: _Branch


_NO_SOLUTION = _Branch(0, 0, (), ())


class DecisionGraph:
    """A compiled formula, which counts its solutions and gives the one with any number."""

    def __init__(self, variables: int, clauses: Sequence[Clause]) -> None:
        if variables > _MAX_VARIABLES:
            raise TooHardError
        compiler = _Compiler(variables, clauses)
        self._places, self._root = compiler.places, compiler.compile()
        self.size = self._root.solutions

    def solution(self, number: int) -> Callable[[int], bool]:
        """Solution `number`, from 0 to size - 1, as a test of whether a variable is true."""
        true, pending = 0, [(self._root, number)]
        while pending:
            branch, number = pending.pop()
            true |= branch.true
            for place in branch.free:
                if number & 1:
                    true |= 1 << place
                number >>= 1
            for solutions, off, on in branch.decisions:
                number, own = divmod(number, solutions)
                pending.append((off, own) if own < off.solutions else (on, own - off.solutions))
        digits, places = f"{true:0{len(self._places)}b}"[::-1], self._places
        return lambda variable: digits[places[variable]] == "1"


class _Compiler:
    """Compiles clauses into a decision graph."""

    def __init__(self, variables: int, clauses: Sequence[Clause]) -> None:
        self._steps_left = MAX_STEPS // (1 + variables // 4096)  # wide masks make each step slower
        order = elimination_order(variables, clauses, self._spend)
        self.places = {variable: place for place, variable in enumerate(order)}
        # Lists of two are indexed by a variable's value.
        self._units = [0, 0]
        self._implied = [([0, 0], [0, 0]) for _ in order]  # by two-literal clauses: variables set to 0, to 1
        self._paired = [0] * variables
        self._satisfied = [[0, 0] for _ in order]  # longer clauses
        self._clauses: list[tuple[int, int]] = []  # their negative and positive variables
        for clause in clauses:
            self._add([(self.places[abs(literal)], literal > 0) for literal in clause])

    def compile(self) -> _Branch:
        """Runs `_assume` with a stack of its own, since decisions may be thousands deep."""
        compiled: dict[_Part, _Decision] = {}
        everything = ((1 << len(self.places)) - 1, (1 << len(self._clauses)) - 1)
        root: list[_Branch] = []

        def start() -> Iterator[_Part]:
            root.append((yield from self._assume(everything, self._units[0], self._units[1], compiled)))

        def decide(part: _Part) -> Iterator[_Part]:
            variable = 1 << part[0].bit_length() - 1
            off = yield from self._assume(part, variable, 0, compiled)
            on = yield from self._assume(part, 0, variable, compiled)
            compiled[part] = _Decision(off.solutions + on.solutions, off, on)

        stack = [start()]
        while stack:
            if (needed := next(stack[-1], None)) is None:
                stack.pop()
            else:
                stack.append(decide(needed))
        return root[0]

    def _add(self, literals: list[tuple[int, bool]]) -> None:
        if len(literals) == 1:
            self._units[literals[0][1]] |= 1 << literals[0][0]
        elif len(literals) == 2:
            for (place, value), (other, implied) in (literals, literals[::-1]):
                self._implied[place][not value][implied] |= 1 << other
                self._paired[place] |= 1 << other
        else:
            masks = [0, 0]
            for place, value in literals:
                masks[value] |= 1 << place
                self._satisfied[place][value] |= 1 << len(self._clauses)
            self._clauses.append((masks[0], masks[1]))

    def _assume(
        self, part: _Part, false: int, true: int, compiled: dict[_Part, _Decision]
    ) -> Generator[_Part, None, _Branch]:
        """The part's solutions with some variables set. Yields each smaller part that it needs compiled."""
        propagated = self._propagate(part, false, true)
        if propagated is None:
            return _NO_SOLUTION
        rest, true = propagated
        solutions, free, decisions = 1, [], []
        for piece in self._split(rest):
            if piece[0].bit_count() == 1:
                free.append(piece[0].bit_length() - 1)
                continue
            if piece not in compiled:
                yield piece
            decisions.append(compiled[piece])
            solutions *= decisions[-1].solutions
            if not solutions:
                return _NO_SOLUTION
        return _Branch(solutions << len(free), true, tuple(free), tuple(decisions))

    def _propagate(self, part: _Part, false: int, true: int) -> tuple[_Part, int] | None:
        """What is left after everything forced is set, and the variables set to 1. None on a conflict."""
        variables, clauses = part
        done = 0
        while fresh := (false | true) & ~done:
            done |= fresh
            weakened = 0
            for place in bits_of(fresh):
                value = true >> place & 1
                to_false, to_true = self._implied[place][value]
                false |= to_false & variables
                true |= to_true & variables
                clauses &= ~self._satisfied[place][value]
                weakened |= self._satisfied[place][1 - value]
            if false & true:
                return None
            weakened &= clauses
            self._spend(fresh.bit_count() + weakened.bit_count())
            for clause in bits_of(weakened):
                negative, positive = self._clauses[clause]
                if negative & false or positive & true:
                    continue
                unset = (negative | positive) & variables & ~(false | true)
                if not unset:
                    return None
                if not unset & (unset - 1):
                    false |= unset & negative
                    true |= unset & positive
        return (variables & ~done, clauses), true

    def _split(self, part: _Part) -> Iterator[_Part]:
        variables, clauses = part
        self._spend(variables.bit_count() + clauses.bit_count())
        while variables:
            piece = frontier = 1 << variables.bit_length() - 1
            variables ^= piece
            own = 0
            while frontier:
                place = frontier.bit_length() - 1
                frontier ^= 1 << place
                reached = self._paired[place]
                if touched := (self._satisfied[place][0] | self._satisfied[place][1]) & clauses:
                    clauses ^= touched
                    own |= touched
                    for clause in bits_of(touched):
                        reached |= self._clauses[clause][0] | self._clauses[clause][1]
                if reached := reached & variables:
                    variables ^= reached
                    piece |= reached
                    frontier |= reached
            yield piece, own

    def _spend(self, steps: int) -> None:
        self._steps_left -= steps
        if self._steps_left < 0:
            raise TooHardError
