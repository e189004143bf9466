"""Runs on several workloads, folded so that a ranking can treat them as single runs.

A folded run is one run on each workload. Its configuration names the first workload, and stands for all.
"""

import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

from perfcamp.inventory.spaces.options import Configuration, Value, sorted_values
from perfcamp.inventory.spaces.workloads import Workloads, case_text
from perfcamp.learners.analysis.across import losses, overall, typical, value_across
from perfcamp.orchestrator.aims.confirm.limits import Limits
from perfcamp.orchestrator.records import Entrant

Runs = Mapping[str, Sequence[float]]  # by metric


def on_workload(metric: str, place: int) -> str:
    """Names a metric on one workload. No metric's own name has braces."""
    return f"{metric}{{{place}}}"


@dataclass(frozen=True)
class Across:
    """Folds runs, given each workload's own best in each metric that is optimized."""

    workloads: Workloads
    goals: Mapping[str, str]
    bests: Mapping[str, Sequence[float]]

    def folded(self, parts: Sequence[Runs]) -> dict[str, list[float]]:
        """Each metric across the workloads, and on each. Of unequal numbers of runs, the medians count."""
        found = {}
        for metric in parts[0]:
            columns = [list(part[metric]) for part in parts]
            is_even = len(set(map(len, columns))) == 1
            turns = list(zip(*columns, strict=True)) if is_even else [tuple(map(statistics.median, columns))]
            found[metric] = (
                value_across(turns, self.bests[metric], self.goals[metric], self.workloads)
                if metric in self.goals
                else typical(turns, self.workloads)
            ).tolist()
            found |= {on_workload(metric, place): column for place, column in enumerate(columns)}
        return found

    def entrants(self, runs: Sequence[Entrant]) -> list[Entrant]:
        """One for each turn of a configuration, in the order in which those were begun."""
        metric, found = next(iter(self.goals)), {}
        for configuration, columns in _by_workload(self.workloads, runs):
            for places in zip_longest(*columns):
                turn = [runs[place] for place in places if place is not None]
                entrant = Entrant(configuration, [], is_done=False)
                if failed := next((one for one in turn if one.failure), None):
                    case = self.workloads.cases[self.workloads.place_of(failed.configuration) or 0]
                    entrant = Entrant(configuration, [], f"{failed.failure}, on {case_text(case)}")
                elif len(turn) == len(columns) and all(one.is_done for one in turn):
                    folded = self.folded([{metric: one.runs, **one.limited} for one in turn])
                    entrant = Entrant(configuration, folded[metric], limited=folded)
                found[min(place for place in places if place is not None)] = entrant
        return [found[place] for place in sorted(found)]

    def lacking(self, turn: Sequence[Configuration], runs: Sequence[Entrant]) -> list[Configuration]:
        """The runs that this turn still needs. Those of one workload come together, so that they compare."""
        done = _by_workload(self.workloads, [run for run in runs if run.is_done])
        counts = [next((list(map(len, own)) for other, own in done if other == one), None) for one in turn]
        return [
            configuration | case
            for place, case in enumerate(self.workloads.cases)
            for configuration, own in zip(turn, counts, strict=True)
            if not own or own[place] == min(own)
        ]

    def limits(self, own: Limits) -> Limits:
        """They must hold on each workload."""
        cases = self.workloads.cases

        def broken(values: Mapping[str, Value | None]) -> list[str]:
            return [
                f"{text} on {case_text(case)}"
                for place, case in enumerate(cases)
                for text in own.broken(
                    {**values, **case, **{name: values[on_workload(name, place)] for name in own.metrics}}
                )
            ]

        metrics = dict.fromkeys([*self.goals, *own.metrics])
        return Limits(
            [on_workload(name, place) for name in metrics for place in range(len(cases))], broken, False
        )

    def described(self, found: dict[str, Any]) -> dict[str, Any]:
        """One of the status's configurations, without a workload of its own and with its figures on each."""
        found = found | {"configuration": self.workloads.chosen(found["configuration"])}
        if usual := found.get("baseline"):
            found["baseline"] = self.described(usual)
        if not (metrics := found.get("metrics")):
            return found
        (metric, goal), places = next(iter(self.goals.items())), range(len(self.workloads.cases))
        names = [name for name in metrics if on_workload(name, 0) in metrics]
        rows = [{name: metrics[on_workload(name, place)] for name in names} for place in places]
        own = losses([row[metric] for row in rows], self.bests[metric], goal).clip(0)
        columns = self.workloads.cases, self.workloads.weights, rows, self.bests[metric], own.tolist()
        keys = "workload", "weight", "metrics", "best", "loss"
        return found | {
            "metrics": {name: metrics[name] for name in names},
            "across": self.workloads.across,
            "loss": float(overall(own, self.workloads)),
            "workloads": [dict(zip(keys, cells, strict=True)) for cells in zip(*columns, strict=True)],
        }


def _by_workload(
    workloads: Workloads, runs: Iterable[Entrant]
) -> list[tuple[Configuration, list[list[int]]]]:
    """Each configuration, with the places of its runs on each workload."""
    found: dict[tuple[Any, ...], tuple[Configuration, list[list[int]]]] = {}
    for number, run in enumerate(runs):
        if (place := workloads.place_of(run.configuration)) is not None:
            configuration = workloads.on_first(run.configuration)
            key = sorted_values(configuration)
            found.setdefault(key, (configuration, [[] for _ in workloads.cases]))[1][place].append(number)
    return list(found.values())
