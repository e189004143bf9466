"""How fast each host has been, by its reference runs, and the scale that follows from that."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from perfcamp.inventory.campaigns.definition import Definition
from perfcamp.learners.timings.scale import Scale, Timing
from perfcamp.learners.timings.speeds import HostSpeeds, Observation, UnevenChange
from perfcamp.orchestrator.loop.history import History
from perfcamp.orchestrator.loop.hosts import HostHistory
from perfcamp.orchestrator.store.schema import CalibrationState

_BASE_IS_FIXED = 40  # reference runs, after which a first host that is late cannot set the scale


class Calibration:
    """Keeps the scale of the history's estimator current. `references.py` decides which runs it gets.

    `state` is a new object whenever there is something new to save.
    """

    def __init__(
        self,
        definition: Definition,
        history: History,
        hosts: HostHistory,
        saved: CalibrationState | None,
        is_on: bool,
    ) -> None:
        self._history, self._hosts = history, hosts
        self._corrected = {name for name in definition.metrics if definition.metric(name).follows_speed}
        self.is_on = is_on
        self.state = replace(saved, scale={}) if saved and saved.scale and not is_on else saved
        state = self.state or CalibrationState()
        self.references = list(state.reference_ids)  # by their ids in the store
        self.base, self._base_is_new = state.base, state.base is None
        self.speeds = {metric: HostSpeeds(state.breaks.get(metric, {})) for metric in definition.metrics}
        self._runs: Counter[str] = Counter()  # of references, by host
        self._use(Scale.from_data(state.scale))

    @property
    def scale(self) -> Scale:
        return self._history.estimator.scale

    @property
    def rescalings(self) -> int:
        """How often values have been corrected. A model that was fitted before the last is out of date."""
        return self.state.rescalings if self.state else 0

    def count_rescaling(self) -> None:
        self.state = replace(self.state or CalibrationState(), rescalings=self.rescalings + 1)

    def note_references(self) -> None:
        """Has them saved, even if no factor has been found yet."""
        self.state = replace(self.state or CalibrationState(), reference_ids=list(self.references))

    def factors(self, metric: str) -> dict[str, float]:
        """Each host's latest, where that is not 1."""
        return {name: periods[-1].factor for name, periods in self.scale.periods.get(metric, {}).items()}

    def units(self) -> dict[str, float]:
        """By metric, the factor of the base host's first runs. It moves as its typical speed does."""
        hosts = self.scale.periods
        return {
            metric: own[self.base][0].factor
            for metric, own in hosts.items()
            if self.base and self.base in own
        }

    def uneven_changes(self, metric: str) -> dict[str, list[UnevenChange]]:
        speeds = self.speeds[metric]
        return {host: changes for host in speeds.hosts if (changes := speeds.uneven_changes(host))}

    def add(self, reference: int, run: Timing) -> bool:
        """Takes a new run of a reference. Returns whether the scale needs an `update`."""
        self._runs[run.host] += 1
        changes = [
            speeds.add(run.host, observation) for speeds, observation in self._observed(reference, run)
        ]
        return any(changes)

    def restore(self, reference: int, run: Timing) -> None:
        """Takes a stored run of a reference, which has been judged before."""
        self._runs[run.host] += 1
        for speeds, observation in self._observed(reference, run):
            speeds.restore(run.host, observation)

    def add_reference(self, reference: int, earlier_runs: list[Timing]) -> None:
        self.references.append(reference)
        for run in earlier_runs:
            for speeds, observation in self._observed(reference, run):
                speeds.insert(run.host, observation)

    def update(self) -> None:
        first = next(iter(self._hosts.statuses), None)
        may_move = self._base_is_new and self._runs.total() < _BASE_IS_FIXED
        if self.base is None or (first in self._runs and may_move):
            self.base = first if first in self._runs else next(iter(self._runs))
        periods: dict[str, Any] = {}
        for metric, speeds in self.speeds.items():
            factors = speeds.factors(self.base) if self.base in speeds.hosts else {}
            if unlike := {host: own for host, own in factors.items() if len(own) > 1 or own[0].factor != 1}:
                periods[metric] = unlike
        if not self.scale.is_like(Scale(periods)):
            self._use(Scale(periods))
        breaks = {metric: speeds.breaks for metric, speeds in self.speeds.items()}
        self.state = CalibrationState(
            list(self.references), self.base, breaks, dict(self.scale.periods), self.rescalings
        )

    def _use(self, scale: Scale) -> None:
        self._history.estimator = replace(self._history.estimator, scale=scale)

    def _observed(self, reference: int, run: Timing) -> Iterator[tuple[HostSpeeds, Observation]]:
        for metric, value in run.metrics.items():
            if value > 0 and metric in self._corrected:
                yield self.speeds[metric], Observation(run.when or 0.0, reference, math.log(value))
