"""What the calls of a Python function show, since no campaign file declares it."""

from collections.abc import Mapping
from typing import Any

from inventory.campaigns.function import Function
from orchestrator.records import Result

_CLOCK = "the source of time"
_TIMED = "the call"


def facts_of_a_call(
    facts: Mapping[str, Any], function: Function, label: str, is_timed: bool
) -> dict[str, Any]:
    """To be stored as the run's `machine`. A call `is_timed` unless the function returns a time itself."""
    return {**facts, "tools": {label: function.version}, _CLOCK: _TIMED if is_timed else "its result"}


def is_call(result: Result) -> bool:
    return _CLOCK in result.machine


class CallHistory:
    """Collects the metrics that a function returns, their units, and the versions of it that were run."""

    def __init__(self, function: Function, units: dict[str, str]) -> None:
        self._function, self._units = function, units
        self.metrics: dict[str, None] = {}
        self._versions: set[str] = set()

    def observe(self, result: Result) -> None:
        self.metrics |= dict.fromkeys(result.metrics)
        self._versions.update(result.machine.get("tools", {}).values())
        if result.machine.get(_CLOCK) == _TIMED:
            self._units.setdefault("time", "s")

    @property
    def warnings(self) -> list[str]:
        return [
            "warning: The function has changed since this folder's results were measured. The old results "
            "are kept. If the function now measures something else, start anew in another directory."
        ] * bool(self._versions - {self._function.version})
