"""Finding the mistakes in a constraint that parses: unknown names, and values of the wrong kind."""

from collections.abc import Mapping

from perfcamp.inventory.errors import InputError, shorten, suggest
from perfcamp.inventory.spaces.expressions import (
    COMPARISONS,
    CONNECTIVES,
    Call,
    Condition,
    Constant,
    Expression,
    Name,
    is_logical,
    unparse,
)
from perfcamp.inventory.spaces.options import Option


def check(condition: Condition, options: Mapping[str, Option]) -> None:
    _Checker(condition, options).truth(condition.expression)


def check_number(formula: Condition, options: Mapping[str, Option]) -> None:
    _Checker(formula, options).number(formula.expression)


class _Checker:
    """Checks the names and the types in one condition."""

    def __init__(self, condition: Condition, options: Mapping[str, Option]) -> None:
        self._condition, self._options = condition, options

    def truth(self, expression: Expression) -> None:
        if self._kind(expression) not in ("switch", "condition"):
            text = shorten(unparse(expression))
            raise self._error(f"{text} is not true or false", f"Compare it with a value: {text} == ...")

    def number(self, expression: Expression) -> None:
        if self._kind(expression) not in ("number", "switch"):
            why = f"{shorten(unparse(expression))} is not a number"
            raise self._error(why, "Calculate with numbers and switches only.")

    def _kind(self, expression: Expression) -> str:
        match expression:
            case Name(name):
                if name not in self._options:
                    raise self._unknown(name)
                return self._options[name].kind
            case Constant(value):
                return {bool: "switch", str: "choice"}.get(type(value), "number")
        if expression.operator in CONNECTIVES:
            for operand in expression.operands:
                self.truth(operand)
        elif expression.operator in COMPARISONS:
            self._comparison(expression)
        elif expression.operator == "active":
            self._kind(expression.operands[0])
        else:
            for operand in expression.operands:
                self.number(operand)
        return "condition" if is_logical(expression) else "number"

    def _comparison(self, comparison: Call) -> None:
        left, right = comparison.operands
        kinds = {self._kind(left), self._kind(right)}
        if "condition" in kinds:
            raise self._error("a condition is compared", "Write '<=>' to say that two conditions agree.")
        if "choice" not in kinds:
            return
        if kinds != {"choice"}:
            why = f"{shorten(unparse(comparison))} compares text with something that is not text"
            raise self._error(why, "Quote the values of a choice. Do not quote numbers, true or false.")
        if comparison.operator not in ("==", "!="):
            raise self._error("choices have no order", "Compare them with '==', '!=' or 'in'.")
        for name, value in ((left, right), (right, left)):
            if isinstance(name, Name) and isinstance(value, Constant):
                values = [str(choice) for choice in self._options[name.name].values]
                if value.value not in values:
                    why = f"'{value.value}' is not a value of '{name.name}'"
                    raise self._error(why, suggest(str(value.value), values))

    def _unknown(self, name: str) -> InputError:
        remedy = suggest(name, self._options)
        if any(option.kind == "choice" and name in option.values for option in self._options.values()):
            remedy = f"Quote a value of a choice: '{name}'."
        for other in self._options:
            if other.startswith(name) and not other.isidentifier():
                remedy = f"Put backticks around an unusual name: `{other}`."
        return self._error(f"unknown option '{name}'", remedy)

    def _error(self, why: str, remedy: str) -> InputError:
        return InputError(self._condition.where, f'{why}, in "{shorten(self._condition.text)}"', remedy)
