"""The limits that a winner must keep in every context, checked on its fresh runs."""

import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from perfcamp.inventory.spaces.options import Value
from perfcamp.inventory.spaces.workloads import Workloads, case_text
from perfcamp.orchestrator.records import Entrant, RunsByMetric


class Limits(NamedTuple):
    """What a configuration's figures must keep to. `broken` gives the conditions that they do not."""

    metrics: Sequence[str] = ()
    broken: Callable[[Mapping[str, Value | None]], list[str]] = lambda _: []
    units: Mapping[str, str] = {}

    def broken_by(self, entrant: Entrant, workloads: Workloads) -> list[str]:
        """By the medians of its runs."""
        return [
            f"{text} on {case_text(case)}" if case else text
            for case, runs in zip(workloads.cases, entrant.in_each_context, strict=True)
            for text in self.broken({**self._medians(runs), **entrant.configuration, **case})
        ]

    def checked(self, entrant: Entrant, workloads: Workloads) -> Entrant:
        """With a failure, if it breaks a limit."""
        if entrant.failure or not (broken := self.broken_by(entrant, workloads)):
            return entrant
        failure = f"broke the limit {' and '.join(broken)}"
        if workloads.is_plain:
            medians = self._medians(entrant.metrics).items()
            figures = (f"{name} {value:,.6g} {self.units.get(name, '')}".strip() for name, value in medians)
            failure += f", with {', '.join(figures)}"
        return replace(entrant, failure=failure, broke_limit=True)

    def _medians(self, runs: RunsByMetric) -> dict[str, float]:
        return {name: statistics.median(runs[name]) for name in self.metrics}
