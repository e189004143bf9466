"""A space as a propositional formula with one solution for each valid configuration."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import combinations

from perfcamp.inventory.errors import InputError, shorten
from perfcamp.inventory.spaces.expressions import (
    COMPARISONS,
    Call,
    Condition,
    Constant,
    Expression,
    Name,
    names,
)
from perfcamp.inventory.spaces.solving.circuit import FALSE, TRUE, Circuit
from perfcamp.inventory.spaces.solving.comparisons import MAX_TABLE, Comparisons, TooWideError
from perfcamp.inventory.spaces.solving.variables import Variables
from perfcamp.inventory.spaces.space import Space

_MAX_PAIRWISE = 64


class Formula:
    """A space as clauses, with one solution for each valid configuration.

    With `guarded`, constraint i applies only while `guards[i]` holds, so a solver can try subsets.
    """

    def __init__(self, space: Space, guarded: bool = False) -> None:
        self.circuit = Circuit()
        self.variables = Variables(self.circuit, space.options)
        self.guards = [self.circuit.variable() if guarded else TRUE for _ in space.constraints]
        self._comparisons = Comparisons(self.circuit, self.variables)
        self._known: dict[tuple[int, bool], int] = {}
        self._space = space  # keeps alive the expressions whose ids are in `_known`
        for name, option in space.options.items():
            if option.when:
                with _within_limits(option.when):
                    active, holds = self.variables.active[name], self._is(option.when.expression, True)
                self.circuit.require([-active, holds])
                self.circuit.require([active, -holds])
        for constraint, guard in zip(space.constraints, self.guards, strict=True):
            with _within_limits(constraint):
                self._forbid(constraint.expression, False, [-guard])
        if space.rows is not None:
            self.circuit.require([self.variables.one_of(map(space.configuration, space.rows))])

    def _forbid(self, expression: Expression, truth: bool, unless: list[int]) -> None:
        """Rules out that the expression has this truth, without gates where plain clauses will do."""
        match expression, truth:
            case Call("not", (operand,)), _:
                self._forbid(operand, not truth, unless)
            case (Call("and", operands), False) | (Call("or", operands), True):
                for operand in operands:
                    self._forbid(operand, truth, unless)
            case Call("=>", (premise, conclusion)), False:
                excuses = [-literal for literal in self._needs(premise, True)]
                self._forbid(conclusion, False, unless + excuses)
            case Call("at_most_one", operands), False if len(operands) <= _MAX_PAIRWISE:
                for pair in combinations([-self._is(operand, True) for operand in operands], 2):
                    self.circuit.require([*unless, *pair])
            case _:
                self.circuit.require([*unless, *(-literal for literal in self._needs(expression, truth))])

    def _needs(self, expression: Expression, truth: bool) -> list[int]:
        """Literals that all hold just when the expression has this truth."""
        match expression, truth:
            case Call("not", (operand,)), _:
                return self._needs(operand, not truth)
            case (Call("and", operands), True) | (Call("or", operands), False):
                return [literal for operand in operands for literal in self._needs(operand, truth)]
            case Call("=>", (premise, conclusion)), False:
                return [*self._needs(premise, True), *self._needs(conclusion, False)]
        return [self._is(expression, truth)]

    def _is(self, expression: Expression, truth: bool) -> int:
        """Whether the expression has this truth. An undecided one has neither."""
        key = (id(expression), truth)
        if key not in self._known:
            self._known[key] = self._gate(expression, truth)
        return self._known[key]

    def _gate(self, expression: Expression, truth: bool) -> int:
        circuit, sign = self.circuit, 1 if truth else -1
        match expression, truth:
            case Constant(value), _:
                return TRUE if value == truth else FALSE
            case Name(name), _:
                return sign * self.variables.equals(name, True)
            case Call(operator) as comparison, _ if operator in COMPARISONS:
                mentioned = [name for name in names(comparison) if self._space.options[name].kind != "switch"]
                active = [self.variables.active[name] for name in mentioned]
                return circuit.all([*active, sign * self._comparisons.literal(comparison)])
            case Call("active", (Name(name),)), _:
                return sign * self.variables.active[name]
            case Call("at_most_one", operands), _:
                return -sign * circuit.at_least(2, [self._is(operand, True) for operand in operands])
            case Call("<=>", (left, right)), _:
                return circuit.any(
                    circuit.all([self._is(left, side), self._is(right, side == truth)])
                    for side in (True, False)
                )
            case (Call("and", operands), False) | (Call("or", operands), True):
                return circuit.any([self._is(operand, truth) for operand in operands])
            case Call("=>", (premise, conclusion)), True:
                return circuit.any([self._is(premise, False), self._is(conclusion, True)])
        return circuit.all(self._needs(expression, truth))


@contextmanager
def _within_limits(condition: Condition) -> Iterator[None]:
    try:
        yield
    except TooWideError:
        raise InputError(
            condition.where,
            f'"{shorten(condition.text)}" calculates with too many values',
            f"Give its options fewer values: a power or logarithm can range over {MAX_TABLE} combinations.",
        ) from None
