"""A comparison as a literal: from a table of its values where they are few, else by arithmetic."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from fractions import Fraction

from perfcamp.inventory.spaces.evaluation import UNDEFINED, Evaluation
from perfcamp.inventory.spaces.expressions import Call, Constant, Expression, Name, names
from perfcamp.inventory.spaces.options import NumberRange, exact
from perfcamp.inventory.spaces.solving.arithmetic import Arithmetic, Ratio, ratio, whole, word
from perfcamp.inventory.spaces.solving.circuit import FALSE, TRUE, Circuit
from perfcamp.inventory.spaces.solving.variables import Variables

MAX_TABLE = 2048
MAX_GATES = 500_000
_MAX_EXPONENT = 4


class TooWideError(Exception):
    """The expression ranges over more values than can be handled."""


class Comparisons:
    """Encodes the comparisons in constraints as literals of a circuit."""

    def __init__(self, circuit: Circuit, variables: Variables) -> None:
        self._circuit, self._variables, self._options = circuit, variables, variables.options
        self._arithmetic = Arithmetic(circuit)

    def literal(self, comparison: Call) -> int:
        """Whether it holds, given that the options in it are active."""
        mentioned = names(comparison)
        if self._combinations(mentioned) <= MAX_TABLE:
            table = self._variables.assignments(mentioned)
            patterns = [bits for bits, values in table if Evaluation(self._options, values).truth(comparison)]
            return self._circuit.member(self._variables.joined(mentioned), patterns)
        if any(self._options[name].kind == "choice" for name in mentioned):
            return self._texts(comparison)
        defined: list[int] = []
        left, right = (self._number(operand, defined) for operand in comparison.operands)
        return self._circuit.all([*defined, self._arithmetic.compare(comparison.operator, left, right)])

    def _combinations(self, mentioned: Sequence[str]) -> int:
        return math.prod(len(self._options[name].values) for name in mentioned)

    def _texts(self, comparison: Call) -> int:
        def equals(side: Expression, value: str) -> int:
            if isinstance(side, Name):
                return self._variables.equals(side.name, value)
            return TRUE if side == Constant(value) else FALSE

        values = map(str, self._options[names(comparison)[0]].values)
        same = self._circuit.any(
            self._circuit.all(equals(side, value) for side in comparison.operands) for value in values
        )
        return same if comparison.operator == "==" else -same

    def _number(self, expression: Expression, defined: list[int]) -> Ratio:
        """Its value. Adds to `defined` what must hold for it to have one."""
        if self._circuit.variables > MAX_GATES:
            raise TooWideError
        if isinstance(expression, Name):
            return self._option(expression, defined)
        if isinstance(expression, Constant) or not names(expression):
            return self._tabulated(expression, defined)
        arithmetic = self._arithmetic
        match expression:
            case Call("**", (base, Constant(int(exponent)))) if 1 <= exponent <= _MAX_EXPONENT:
                return _fold(arithmetic.multiply, [self._number(base, defined)] * exponent)
            case Call("**" | "log2" | "log10"):
                if self._combinations(names(expression)) > MAX_TABLE:
                    raise TooWideError
                return self._tabulated(expression, defined)
        operands = [self._number(operand, defined) for operand in expression.operands]
        if expression.operator in ("inv", "%"):
            defined.append(self._circuit.any(operands[-1].top))
        unary = {"neg": arithmetic.negate, "inv": arithmetic.invert, "abs": arithmetic.absolute}
        if expression.operator in unary:
            return unary[expression.operator](operands[0])
        binary = {
            "+": arithmetic.add,
            "*": arithmetic.multiply,
            "%": arithmetic.modulo,
            "min": arithmetic.smaller,
            "max": arithmetic.larger,
        }
        return _fold(binary[expression.operator], operands)

    def _option(self, name: Name, defined: list[int]) -> Ratio:
        option = self._options[name.name]
        if option.kind == "switch":
            return whole([self._variables.equals(name.name, True)])
        if not isinstance(option.values, NumberRange):
            return self._tabulated(name, defined)
        first, step = exact(option.values.first), exact(option.values.step)
        scale = math.lcm(first.denominator, step.denominator)
        offset = self._arithmetic.multiply(whole(self._variables.bits[name.name]), ratio(step * scale))
        return Ratio(self._arithmetic.add(offset, ratio(first * scale)).top, word(scale))

    def _tabulated(self, expression: Expression, defined: list[int]) -> Ratio:
        mentioned = names(expression)
        bits = self._variables.joined(mentioned)
        table: dict[int, Fraction] = {}
        for pattern, values in self._variables.assignments(mentioned):
            with suppress(*UNDEFINED):
                table[pattern] = Fraction(Evaluation(self._options, values).value(expression))
        if len(table) < self._combinations(mentioned):
            defined.append(self._circuit.member(bits, table))
        scale = math.lcm(*(value.denominator for value in table.values()))
        tops = {pattern: int(value * scale) for pattern, value in table.items()}
        width = max((top.bit_length() for top in tops.values()), default=0) + 1
        top = tuple(
            self._circuit.member(bits, [pattern for pattern, top in tops.items() if top >> place & 1])
            for place in range(width)
        )
        return Ratio(top, word(scale))


def _fold(combine: Callable[[Ratio, Ratio], Ratio], numbers: Sequence[Ratio]) -> Ratio:
    """Combines in a balanced tree, which keeps the words short."""
    if len(numbers) == 1:
        return numbers[0]
    half = len(numbers) // 2
    return combine(_fold(combine, numbers[:half]), _fold(combine, numbers[half:]))
