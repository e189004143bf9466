"""The limits that a winner must keep in every context, checked on its fresh runs."""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from perfcamp.inventory.spaces.workloads import Workloads, case_text
from perfcamp.orchestrator.records import Entrant, RunsByMetric

if TYPE_CHECKING:
    from perfcamp.inventory.spaces.requirements import Requirements


class Limits(NamedTuple):
    """What a configuration's figures must keep to."""

    requirements: "Requirements | None" = None
    units: Mapping[str, str] = {}

    @property
    def metrics(self) -> Sequence[str]:
        return self.requirements.metrics if self.requirements else ()

    @property
    def are_relative(self) -> bool:
        return bool(self.requirements and self.requirements.relative)

    def broken_by(self, entrant: Entrant, workloads: Workloads, baseline: Entrant | None) -> list[str]:
        """By the medians of its runs, and of the baseline's if that has worked."""
        if not (required := self.requirements):
            return []
        usual = baseline.in_each_context if baseline and required.relative else None
        broken = []
        for place, (case, runs) in enumerate(zip(workloads.cases, entrant.in_each_context, strict=True)):
            values = {**self._medians(runs), **entrant.configuration, **case}
            if usual:
                values |= required.of_baseline(self._medians(usual[place]))
            broken += [f"{text} on {case_text(case)}" if case else text for text in required.broken(values)]
        return broken

    def checked(self, entrant: Entrant, workloads: Workloads, baseline: Entrant | None) -> Entrant:
        """With a failure, if it breaks a limit."""
        if entrant.failure or not (broken := self.broken_by(entrant, workloads, baseline)):
            return entrant
        failure = f"broke the limit {' and '.join(broken)}"
        if workloads.is_plain:
            medians = self._medians(entrant.metrics).items()
            figures = (f"{name} {value:,.6g} {self.units.get(name, '')}".strip() for name, value in medians)
            failure += f", with {', '.join(figures)}"
        return replace(entrant, failure=failure, broke_limit=True)

    def _medians(self, runs: RunsByMetric) -> dict[str, float]:
        return {name: statistics.median(runs[name]) for name in self.metrics}
