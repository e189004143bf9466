"""What the calls of a Python function show, since no campaign file declares it."""

from collections.abc import Mapping
from typing import Any

from perfcamp.inventory.metrics import WALL_TIME
from perfcamp.orchestrator.records import Result

_CLOCK = "the source of time"
_TIMED = "the call"


def facts_of_a_call(facts: Mapping[str, Any], is_timed: bool) -> dict[str, Any]:
    """To be stored as the run's `machine`. A call `is_timed` unless the function returns a time itself."""
    return {**facts, _CLOCK: _TIMED if is_timed else "its result"}


def is_call(result: Result) -> bool:
    return _CLOCK in result.machine


def reports_its_time(result: Result) -> bool:
    return bool(result.machine.get(_CLOCK, _TIMED) != _TIMED)


class CallHistory:
    """Collects the metrics that a function returns, and their units."""

    def __init__(self, units: dict[str, str]) -> None:
        self._units = units
        self.metrics: dict[str, None] = {}

    def observe(self, result: Result) -> None:
        self.metrics |= dict.fromkeys(result.metrics)
        if result.machine.get(_CLOCK) == _TIMED:
            self._units.setdefault(WALL_TIME.name, WALL_TIME.unit)
