"""The syntax tree of a constraint."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from fractions import Fraction

from perfcamp.inventory.errors import shorten

CONNECTIVES = frozenset({"not", "and", "or", "=>", "<=>", "at_most_one"})
COMPARISONS = frozenset({"==", "!=", "<", "<=", ">", ">="})
FUNCTIONS = frozenset({"min", "max", "abs", "log2", "log10", "at_most_one", "active"})
BASELINE = "baseline"  # the function that gives a metric of the baseline. Only a limit may use it.
KEYWORDS = frozenset({"not", "and", "or", "in", "true", "false"})
PLAIN_NAME = re.compile(r"[^\W\d]\w*")


@dataclass(frozen=True, slots=True)
class Name:
    """An option that an expression mentions."""

    name: str


@dataclass(frozen=True, slots=True)
class Constant:
    """A number, text or truth value in an expression."""

    value: bool | int | Fraction | str


@dataclass(frozen=True, slots=True)
class Call:
    """An operator or function. `a - b` is a sum with `neg`, and `a / b` a product with `inv`."""

    operator: str
    operands: tuple[Expression, ...]


Expression = Name | Constant | Call


@dataclass(frozen=True, slots=True)
class Condition:
    """A constraint or an option's `when`, with its wording and its place for messages."""

    expression: Expression
    text: str = field(compare=False)
    where: str = field(compare=False)

    def __str__(self) -> str:
        return f"{shorten(self.text)}    ({self.where})"


def call(operator: str, *operands: Expression) -> Call:
    return Call(operator, operands)


def joined(operator: str, operands: Sequence[Expression]) -> Expression:
    """The "and" or the "or" of any number of operands."""
    if len(operands) > 1:
        return Call(operator, tuple(operands))
    return operands[0] if operands else Constant(operator == "and")


def conjuncts(expression: Expression) -> list[Expression]:
    """The parts that "and" joins, or else the expression itself."""
    if isinstance(expression, Call) and expression.operator == "and":
        return [part for operand in expression.operands for part in conjuncts(operand)]
    return [expression]


def is_logical(expression: Expression) -> bool:
    """Whether it is a call that gives true or false."""
    return isinstance(expression, Call) and (
        expression.operator in CONNECTIVES
        or expression.operator in COMPARISONS
        or expression.operator == "active"
    )


def names(expression: Expression) -> list[str]:
    """The options that it mentions, each once, from left to right."""

    def walk(node: Expression) -> Iterator[str]:
        if isinstance(node, Name):
            yield node.name
        elif isinstance(node, Call):
            for operand in node.operands:
                yield from walk(operand)

    return list(dict.fromkeys(walk(expression)))


def baseline_names(expression: Expression) -> list[str]:
    """The names of which it asks for the baseline's value."""
    if not isinstance(expression, Call):
        return []
    if expression.operator == BASELINE:
        return names(expression)
    return [name for operand in expression.operands for name in baseline_names(operand)]


def of_baseline(metric: str) -> str:
    """The key under which the baseline's figure stands among the values of an evaluation."""
    return f"{BASELINE}({metric})"


def unparse(expression: Expression) -> str:
    """Text that parses back to an expression of the same meaning."""
    match expression:
        case Name(name):
            plain = PLAIN_NAME.fullmatch(name) and name.lower() not in KEYWORDS
            return name if plain else "`" + name.replace("`", "``") + "`"
        case Constant(bool(value)):
            return str(value).lower()
        case Constant(str(value)):
            return "'" + value.replace("'", "''") + "'"
        case Constant(Fraction() as value):
            return format(Decimal(value.numerator) / value.denominator, "f")
        case Constant(value):
            return str(value)
        case Call(operator, operands) if operator in FUNCTIONS or operator == BASELINE:
            return f"{operator}({', '.join(map(unparse, operands))})"
        case Call(operator, (operand,)) if operator in _PREFIXES:
            return _PREFIXES[operator] + _operand(operand, operator)
    texts = (_operand(operand, expression.operator) for operand in expression.operands)
    return f" {expression.operator} ".join(texts)


_PREFIXES = {"not": "not ", "neg": "-", "inv": "1 / "}


def _operand(operand: Expression, parent: str) -> str:
    bare = (
        not isinstance(operand, Call)
        or operand.operator in (*FUNCTIONS, BASELINE)
        or (parent in CONNECTIVES and (operand.operator == "not" or operand.operator in COMPARISONS))
        or (parent in COMPARISONS and not is_logical(operand))
    )
    return unparse(operand) if bare else f"({unparse(operand)})"
