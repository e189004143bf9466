"""Putting runs from several hosts and times on one scale."""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from perfcamp.learners.timings.speeds import SpeedPeriod

_SAME = 0.005


class Timing(NamedTuple):
    """A run that worked, as it was measured."""

    host: str
    when: float | None
    metrics: dict[str, float]


@dataclass(frozen=True)
class Scale:
    """The factors by which runs are divided, so that all hosts and times compare."""

    # By metric and host.
    periods: Mapping[str, Mapping[str, Sequence[SpeedPeriod]]] = field(default_factory=dict)

    @classmethod
    def from_data(cls, data: Any) -> "Scale":
        return cls(
            {
                metric: {
                    host: [SpeedPeriod(*period) for period in periods] for host, periods in hosts.items()
                }
                for metric, hosts in (data or {}).items()
            }
        )

    def factor(self, metric: str, host: str, when: float | None) -> float | None:
        """None for a run that was made while its host's speed was changing."""
        periods = self.periods.get(metric, {}).get(host)
        if not periods or when is None:
            return 1.0
        for first, last, factor in reversed(periods):
            if first is None or when >= first:
                return factor if last is None or when <= last else None
        return None

    def values(self, metric: str, runs: Sequence[Timing]) -> list[float]:
        """Of the runs whose factor is known."""
        if metric not in self.periods:
            return [run.metrics[metric] for run in runs if metric in run.metrics]
        factors = ((run, self.factor(metric, run.host, run.when)) for run in runs if metric in run.metrics)
        return [
            run.metrics[metric] if factor == 1 else run.metrics[metric] / factor
            for run, factor in factors
            if factor
        ]

    def guesses(self, metric: str, runs: Sequence[Timing]) -> list[float]:
        """Of runs that were made during a change, by the mean of the factors before and after it."""
        found = []
        for run in (run for run in runs if metric in run.metrics):
            periods = self.periods[metric][run.host]
            after = sum(period.first is None or period.first <= (run.when or 0) for period in periods)
            around = [period.factor for period in periods[after - 1 : after + 1]]
            found.append(run.metrics[metric] / statistics.geometric_mean(around))
        return found

    def is_like(self, other: "Scale") -> bool:
        ours, theirs = self._flat(), other._flat()
        return ours.keys() == theirs.keys() and all(abs(ours[key] / theirs[key] - 1) < _SAME for key in ours)

    def _flat(self) -> dict[tuple[str, str, float | None], float]:
        return {
            (metric, host, period.first): period.factor
            for metric, hosts in self.periods.items()
            for host, periods in hosts.items()
            for period in periods
        }
