"""The conditions of `require` and `--where`, on options and metrics."""

import math
from collections.abc import Mapping, Sequence

from perfcamp.inventory.errors import InputError
from perfcamp.inventory.spaces.checking import check
from perfcamp.inventory.spaces.evaluation import UNDEFINED, Evaluation
from perfcamp.inventory.spaces.expressions import (
    COMPARISONS,
    Call,
    Condition,
    Expression,
    Name,
    baseline_names,
    call,
    conjuncts,
    names,
    of_baseline,
    unparse,
)
from perfcamp.inventory.spaces.options import Value, metrics_as_options
from perfcamp.inventory.spaces.parser import parse
from perfcamp.inventory.spaces.space import Space

_AT_THE_LIMIT = 0.01


class Requirements:
    """Conditions that a recommended configuration must meet, on its options or its metrics.

    `relative` are the metrics that they compare with the baseline's, as in `size < 1.03 * baseline(size)`.
    """

    def __init__(
        self, texts: Sequence[str], space: Space, metrics: Sequence[str], where: str = "--where"
    ) -> None:
        self._options = metrics_as_options(metrics) | space.options
        self._parts: list[Expression] = []
        for text in texts:
            check(condition := parse(text, where, is_limit=True), self._options)
            self._parts += conjuncts(condition.expression)
        self.are_any = bool(self._parts)
        self.metrics = [name for name in metrics if any(name in names(part) for part in self._parts)]
        self.relative = list(dict.fromkeys(name for part in self._parts for name in baseline_names(part)))
        for name in (name for name in self.relative if name in space.options):
            why = f"baseline() takes a metric, and '{name}' is an option"
            raise InputError(where, why, "Compare the option with its value.")
        self.on_options = [
            Condition(_with_active(part, space), unparse(part), where)
            for part in self._parts
            if set(names(part)) <= set(space.options)
        ]
        self._on_metrics = [part for part in self._parts if set(names(part)) - set(space.options)]

    def narrowed(self, space: Space) -> Space:
        """The part of the space in which the conditions on options alone hold."""
        if not self.on_options:
            return space
        rows = None
        if space.rows is not None:
            rows = [key for key in space.rows if self.admits(space.configuration(key))]
        return Space(space.options.values(), space.constraints, rows).narrowed(self.on_options)

    def of_baseline(self, figures: Mapping[str, float]) -> dict[str, float]:
        """What to add to a configuration's values, from the baseline's figures on the same workload.

        Without those, a limit that is relative to them counts as broken.
        """
        return {of_baseline(name): figures[name] for name in self.relative if name in figures}

    def admits(self, configuration: Mapping[str, Value | None]) -> bool:
        """Whether the conditions on options alone hold, as constraints would."""
        evaluation = Evaluation(self._options, configuration)
        return all(evaluation.truth(condition.expression) is not False for condition in self.on_options)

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

    def excesses(self, values: Mapping[str, Value | None]) -> list[float]:
        """For each condition on metrics, a number that a model can learn. It is negative where that holds."""
        evaluation = Evaluation(self._options, values)
        return [self._excess(part, evaluation) for part in self._on_metrics]

    def _excess(self, part: Expression, evaluation: Evaluation) -> float:
        """A comparison gives the logarithm of its sides' ratio, as a metric is learned by its logarithm."""
        sign = -1 if evaluation.truth(part) is True else 1
        if not isinstance(part, Call) or not set(names(part)) & set(self.metrics):
            return sign
        if part.operator in ("and", "or", "not", "=>"):
            parts = [self._excess(operand, evaluation) for operand in part.operands]
            parts[0] *= -1 if part.operator in ("not", "=>") else 1
            return max(parts) if part.operator == "and" else min(parts)
        distance = _distance(part, evaluation)
        if part.operator in ("==", "!=") or not 0 < distance < 1:
            return sign * (_AT_THE_LIMIT if not distance and evaluation.value(part.operands[0]) else 1)
        return sign * 2 * math.atanh(distance)


def _with_active(part: Expression, space: Space) -> Expression:
    """A constraint passes a comparison of an inactive option, and a requirement does not."""
    if not (isinstance(part, Call) and part.operator in COMPARISONS) or "active(" in unparse(part):
        return part
    options = map(space.options.__getitem__, names(part))
    needed = [
        call("active", Name(option.name)) for option in options if option.when and option.kind != "switch"
    ]
    return call("and", *needed, part) if needed else part


def _distance(part: Expression, evaluation: Evaluation) -> float:
    if not (isinstance(part, Call) and part.operator in COMPARISONS):
        return 1.0
    try:
        left, right = map(evaluation.value, part.operands)
        return float(abs(left - right) / (abs(left) + abs(right) or 1))
    except (*UNDEFINED, TypeError):  # text, or an inactive option
        return 1.0
