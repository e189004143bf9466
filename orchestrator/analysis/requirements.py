"""The conditions of `--where`, on options and metrics."""

from collections.abc import Mapping, Sequence

from inventory.spaces.checking import check
from inventory.spaces.evaluation import UNDEFINED, Evaluation
from inventory.spaces.expressions import COMPARISONS, Call, Condition, Expression, names, unparse
from inventory.spaces.options import Option, Value
from inventory.spaces.parser import parse
from inventory.spaces.space import Space


class Requirements:
    """Conditions that a recommended configuration must meet, on its options or its metrics."""

    def __init__(self, texts: Sequence[str], space: Space, metrics: Sequence[str]) -> None:
        self._options = {name: Option(name, "number", ()) for name in metrics} | space.options
        self._parts: list[Expression] = []
        for text in texts:
            check(condition := parse(text, "--where"), self._options)
            self._parts += _conjuncts(condition.expression)
        self.metrics = [name for name in metrics if any(name in names(part) for part in self._parts)]
        self.on_options = [
            Condition(part, unparse(part), "--where")
            for part in self._parts
            if set(names(part)) <= set(space.options)
        ]

    def broken(self, values: Mapping[str, Value | None]) -> list[str]:
        evaluation = Evaluation(self._options, values)
        return [unparse(part) for part in self._parts if evaluation.truth(part) is not True]

    def shortfall(self, values: Mapping[str, Value | None]) -> float:
        """0 if all hold. A comparison counts less the nearer it comes, which shows a search the way."""
        if not self._parts:
            return 0
        evaluation = Evaluation(self._options, values)
        return sum(
            1 + _distance(part, evaluation) for part in self._parts if evaluation.truth(part) is not True
        )


def _conjuncts(expression: Expression) -> list[Expression]:
    if isinstance(expression, Call) and expression.operator == "and":
        return [part for operand in expression.operands for part in _conjuncts(operand)]
    return [expression]


def _distance(part: Expression, evaluation: Evaluation) -> float:
    if not (isinstance(part, Call) and part.operator in COMPARISONS):
        return 1.0
    try:
        left, right = map(evaluation.value, part.operands)
        return float(abs(left - right) / (abs(left) + abs(right) or 1))
    except (*UNDEFINED, TypeError):  # text, or an inactive option
        return 1.0
