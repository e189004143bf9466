"""What a constraint means for one configuration.

Arithmetic is exact. An inactive switch is off. A comparison that mentions another inactive option is
undecided (None), which passes through the connectives as NULL does in SQL. A comparison whose
arithmetic has no result, such as a division by zero, is false.
"""

import math
import operator
from collections.abc import Callable, Mapping
from fractions import Fraction
from typing import Any

from perfcamp.inventory.spaces.expressions import (
    BASELINE,
    COMPARISONS,
    Call,
    Constant,
    Expression,
    Name,
    is_logical,
    names,
    of_baseline,
)
from perfcamp.inventory.spaces.options import Option, Value, exact

_MAX_POWER_BITS = 4096

COMPARE: dict[str, Callable[[Any, Any], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def _power(base: Fraction, exponent: Fraction) -> Fraction:
    if abs(exponent) * (max(abs(base.numerator), base.denominator).bit_length() - 1) > _MAX_POWER_BITS:
        raise OverflowError
    return (
        Fraction(base) ** int(exponent) if exponent.denominator == 1 else Fraction(math.pow(base, exponent))
    )


_ARITHMETIC: dict[str, Callable[..., Any]] = {
    "+": lambda *terms: sum(terms),
    "*": lambda *factors: math.prod(factors),
    "neg": operator.neg,
    "inv": lambda number: 1 / Fraction(number),
    "%": operator.mod,
    "**": _power,
    "min": lambda *numbers: min(numbers),
    "max": lambda *numbers: max(numbers),
    "abs": abs,
    "log2": lambda number: Fraction(math.log2(number)),
    "log10": lambda number: Fraction(math.log10(number)),
}
UNDEFINED = (ArithmeticError, ValueError)


class Evaluation:
    """The values of expressions under one assignment of options."""

    def __init__(self, options: Mapping[str, Option], values: Mapping[str, Value | None]) -> None:
        self._options, self._values = options, values

    def truth(self, expression: Expression) -> bool | None:
        if not isinstance(expression, Call):
            return bool(self.value(expression))
        if expression.operator in COMPARISONS:
            return self._compare(expression)
        if expression.operator == "active":
            return self._values[names(expression)[0]] is not None
        truths = [self.truth(operand) for operand in expression.operands]
        undecided = None in truths
        match expression.operator:
            case "not":
                return None if undecided else not truths[0]
            case "and":
                return False if False in truths else None if undecided else True
            case "or":
                return True if True in truths else None if undecided else False
            case "=>":
                return True if truths[0] is False or truths[1] else None if undecided else False
            case "<=>":
                return None if undecided else truths[0] == truths[1]
        return truths.count(True) <= 1

    def value(self, expression: Expression) -> Any:
        """A number or text, or None if it mentions an inactive option. May raise one of UNDEFINED."""
        match expression:
            case Constant(value):
                return value
            case Name(name):
                held = self._values[name]
                if self._options[name].kind == "switch":
                    return int(bool(held))
                return exact(held) if isinstance(held, float) else held
        if expression.operator == BASELINE:
            usual = self._values.get(of_baseline(names(expression)[0]))
            return exact(usual) if isinstance(usual, float) else usual
        if is_logical(expression):
            return self.truth(expression)
        operands = [self.value(operand) for operand in expression.operands]
        return None if None in operands else _ARITHMETIC[expression.operator](*operands)

    def _compare(self, comparison: Call) -> bool | None:
        try:
            left, right = map(self.value, comparison.operands)
        except UNDEFINED:
            return None if self._mentions_inactive(comparison) else False
        return None if left is None or right is None else COMPARE[comparison.operator](left, right)

    def _mentions_inactive(self, expression: Expression) -> bool:
        if isinstance(expression, Call):
            return any(map(self._mentions_inactive, expression.operands))
        return self.value(expression) is None
