"""The limits that a winner must keep, checked on its fresh runs."""

import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from perfcamp.inventory.spaces.options import Value
from perfcamp.orchestrator.records import Entrant


class Limits(NamedTuple):
    """What a configuration's figures must keep to. `broken` gives the conditions that they do not."""

    metrics: Sequence[str] = ()
    broken: Callable[[Mapping[str, Value | None]], list[str]] = lambda _: []
    shows_figures: bool = True
    units: Mapping[str, str] = {}

    def checked(self, entrant: Entrant) -> Entrant:
        """With a failure, if the medians of its runs break a limit."""
        if entrant.failure:
            return entrant
        medians = {name: statistics.median(entrant.limited[name]) for name in self.metrics}
        if not (broken := self.broken({**medians, **entrant.configuration})):
            return entrant
        figures = ", ".join(
            f"{name} {value:,.6g} {self.units.get(name, '')}".strip() for name, value in medians.items()
        )
        failure = f"broke the limit {' and '.join(broken)}" + f", with {figures}" * self.shows_figures
        return replace(entrant, failure=failure, broke_limit=True)
