"""Putting runs from several hosts and moments on one scale."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from perfcamp.learners.timings.cores import CoreScale, CoreState


class Timing(NamedTuple):
    """A run that worked, as it was measured."""

    host: str
    metrics: dict[str, float]
    cores: CoreState | None = None
    drift: Mapping[str, float] | None = None  # see `Result`
    options: Mapping[str, object] | None = None  # of its configuration, if it has `cores`


def options_of(runs: Sequence[Timing]) -> Mapping[str, object]:
    """Of one configuration's runs."""
    return next((run.options for run in runs if run.options), {})


@dataclass(frozen=True)
class Scale:
    """The factors by which runs are divided, to give what they would take on the host `base`.

    That is at its typical speed, and with their cores to themselves.
    """

    base: str | None = None  # None if nothing is corrected
    hosts: Mapping[str, Mapping[str, float]] = field(default_factory=dict)  # by metric, where it is not 1
    cores: CoreScale = field(default_factory=CoreScale)

    @classmethod
    def from_data(cls, data: Mapping[str, Any] | None) -> "Scale":
        return cls(data["base"], data["hosts"], CoreScale.from_data(data["cores"])) if data else cls()

    @property
    def corrects(self) -> bool:
        return bool(self.hosts or self.cores.responses)

    @property
    def typical_speed(self) -> dict[str, float] | None:
        """That of the base host, as `since` takes it."""
        return {host: speed for host, speed in self.cores.typical.items() if host == self.base} or None

    def without_cores(self) -> "Scale":
        return Scale(self.base, self.hosts)

    def factors(self, metric: str, runs: Sequence[Timing]) -> list[float]:
        """Of the runs of one configuration, which all have this metric."""
        hosts = self.hosts.get(metric, {})
        factors = [hosts.get(run.host, 1.0) for run in runs]
        for place, run in enumerate(runs):
            if run.drift and self.base is not None:
                factors[place] *= run.drift.get(metric, 1)
        if metric in self.cores.responses:
            seen = {place: (run.host, run.cores) for place, run in enumerate(runs) if run.cores}
            values = [runs[place].metrics[metric] / factors[place] for place in seen]
            found = self.cores.factors(metric, list(seen.values()), values, options_of(runs))
            for place, factor in zip(seen, found, strict=True):
                factors[place] *= factor
        return factors

    def values(self, metric: str, runs: Sequence[Timing]) -> list[float]:
        """Of those of one configuration's runs that have this metric."""
        runs = [run for run in runs if metric in run.metrics]
        return [
            run.metrics[metric] if factor == 1 else run.metrics[metric] / factor
            for run, factor in zip(runs, self.factors(metric, runs), strict=True)
        ]

    def corrected_runs(self, runs: Sequence[Timing]) -> list[dict[str, float]]:
        """The metrics of each of one configuration's runs."""
        values = {
            name: iter(self.values(name, runs)) for name in {name for run in runs for name in run.metrics}
        }
        return [{name: next(values[name]) for name in run.metrics} for run in runs]

    def since(self, metric: str, typical_speed: Mapping[str, float] | None) -> float:
        """The factor by which values have grown since that was the typical speed, for a program at work."""
        response, now = self.cores.responses.get(metric), self.typical_speed or {}
        for host, then in (typical_speed or {}).items():
            if response and host in now:
                return math.exp(response.slowness * self.cores.working * (now[host] - then))
        return 1.0
