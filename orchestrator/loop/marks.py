"""Finding the values with which a program marks a failed run, such as a latency of -1."""

from bisect import insort
from collections.abc import Mapping

from perfcamp.inventory.campaigns.definition import Definition
from perfcamp.inventory.marks import is_always_positive, negative_mark, odd_value

_ENDS = 12  # of a metric's distinct values, the lowest and the highest that are kept


class FailureMarks:
    """Only a metric's other values show that one is a mark, and later ones may show that it is not.

    So `by_metric` follows from all runs so far, in whatever order they came.
    """

    def __init__(self, definition: Definition) -> None:
        self._values: dict[str, list[float]] = {name: [] for name in definition.may_have_marks}
        self._units, self._goal = definition.units, definition.goal
        self._are_printed = set(definition.system.printed_metrics())
        self.by_metric: dict[str, float] = {}  # a new object whenever it changes

    def observe(self, metrics: Mapping[str, float]) -> None:
        for name, values in self._values.items():
            if name in metrics and (value := metrics[name]) not in values:
                insort(values, value)
                del values[_ENDS:-_ENDS]
                if value in values and (mark := self._mark(name)) != self.by_metric.get(name):
                    others = {other: own for other, own in self.by_metric.items() if other != name}
                    self.by_metric = others if mark is None else others | {name: mark}

    def reason(self, metrics: Mapping[str, float]) -> str | None:
        """Why a run with these metrics has failed, if it has."""
        for name, mark in self.by_metric.items():
            if metrics.get(name) == mark:
                return f"gave {mark:.15g} for '{name}', which marks a failure beside the other values"
        return None

    def _mark(self, name: str) -> float | None:
        """A zero or a huge number counts only where it would win, and cannot be a result."""
        values = self._values[name]
        if (mark := negative_mark(values)) is not None or name not in self._are_printed:
            return mark
        if (odd := odd_value(values)) == 0:
            return odd if is_always_positive(name, self._units.get(name, "")) else None
        return odd if odd and odd > 0 and self._goal(name) == "max" else None
