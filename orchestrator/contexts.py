"""A run is a configuration in a context, such as a workload. A plain campaign has a single context.

A ranking compares folded runs. A folded run is one run in each context. Its configuration names the first
context, and stands for all.
"""

import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

from perfcamp.inventory.spaces.options import Configuration, sorted_values
from perfcamp.inventory.spaces.workloads import Workloads, case_text
from perfcamp.learners.analysis.losses import typical, value_across
from perfcamp.orchestrator.records import Entrant, RunsByMetric


@dataclass(frozen=True)
class Contexts:
    """Folds runs. `bests` has each context's own best value, for each metric of `goals`."""

    workloads: Workloads
    goals: Mapping[str, str]
    bests: Mapping[str, Sequence[float]]

    def folded(self, configuration: Configuration, parts: Sequence[RunsByMetric]) -> Entrant:
        """From its runs in each context."""
        first = next(iter(self.goals))
        if self.workloads.is_plain:
            return Entrant(configuration, parts[0][first], metrics=parts[0])
        metrics = {name: self._fold(name, [part[name] for part in parts]) for name in parts[0]}
        return Entrant(configuration, metrics[first], metrics=metrics, contexts=list(parts))

    def entrants(self, runs: Sequence[Entrant]) -> list[Entrant]:
        """A folded run for each turn of a configuration, in the order in which those were begun."""
        found = {}
        for configuration, columns in self._grouped(runs):
            for row in zip_longest(*columns):
                places = [place for place in row if place is not None]
                found[min(places)] = self._of_turn(configuration, [runs[place] for place in places])
        return [found[place] for place in sorted(found)]

    def lacking(self, turn: Sequence[Configuration], runs: Sequence[Entrant]) -> list[Configuration]:
        """The runs that this turn still needs. Those of one context come together, so that they compare."""
        done = self._grouped(run for run in runs if run.is_done)
        counts = {sorted_values(configuration): list(map(len, columns)) for configuration, columns in done}
        return [
            configuration | case
            for place, case in enumerate(self.workloads.cases)
            for configuration in turn
            if not (made := counts.get(sorted_values(configuration))) or made[place] == min(made)
        ]

    def _of_turn(self, configuration: Configuration, turn: list[Entrant]) -> Entrant:
        if failed := next((run for run in turn if run.failure), None):
            case = self.workloads.cases[self.workloads.place_of(failed.configuration) or 0]
            where = f", on {case_text(case)}" if case else ""
            return Entrant(configuration, [], failed.failure + where)
        if len(turn) < len(self.workloads.cases) or not all(run.is_done for run in turn):
            return Entrant(configuration, [], is_done=False)
        first = next(iter(self.goals))
        return self.folded(configuration, [{first: run.runs, **run.metrics} for run in turn])

    def _fold(self, metric: str, columns: list[list[float]]) -> list[float]:
        """Of unequal numbers of runs, the medians count."""
        is_even = len(set(map(len, columns))) == 1
        turns = list(zip(*columns, strict=True)) if is_even else [tuple(map(statistics.median, columns))]
        if metric in self.goals:
            return list(value_across(turns, self.bests[metric], self.goals[metric], self.workloads).tolist())
        return list(typical(turns, self.workloads).tolist())

    def _grouped(self, runs: Iterable[Entrant]) -> list[tuple[Configuration, list[list[int]]]]:
        """Each configuration, with the places of its runs in each context."""
        found: dict[tuple[Any, ...], tuple[Configuration, list[list[int]]]] = {}
        for number, run in enumerate(runs):
            if (place := self.workloads.place_of(run.configuration)) is not None:
                configuration = self.workloads.on_first(run.configuration)
                empty: list[list[int]] = [[] for _ in self.workloads.cases]
                found.setdefault(sorted_values(configuration), (configuration, empty))[1][place].append(
                    number
                )
        return list(found.values())
