"""Reference runs: when a host is due for one, and the scale that follows from them."""

import math
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

from inventory.campaigns.definition import Definition
from learners.timings.scale import Scale
from learners.timings.speeds import HostSpeeds, Observation
from orchestrator.campaign.hosts import SHORTEST, HostHistory
from orchestrator.records import HostState, Purpose, Result
from orchestrator.store.schema import CalibrationState

_REFERENCES = 4
_TO_KNOW = 2 * _REFERENCES  # runs that tell a host's speed
_EVERY = 10  # runs
_MOST_IN_A_ROW = 3 * _TO_KNOW
_BASE_IS_FIXED = 40  # reference runs, after which a first host that is late cannot set the scale


@dataclass
class _Schedule:
    """The reference runs that one host has made, from which follows when its next is due."""

    since: int = 0  # runs since its last reference run
    in_a_row: int = 0
    is_out: bool = False
    is_suspect: bool = False
    made: Counter[int] = field(default_factory=Counter)
    failed: Counter[int] = field(default_factory=Counter)
    last: dict[int, int] = field(default_factory=dict)


class Calibration:
    """Schedules reference runs, and keeps the scale that follows from them.

    The references are the first configurations to work, and go by their ids in the store. `state` is a new
    object whenever there is something new to save.
    """

    def __init__(
        self, definition: Definition, hosts: HostHistory, saved: CalibrationState | None, is_on: bool
    ) -> None:
        self._hosts, self._learned, self._is_on = hosts, definition.learned, is_on
        self._others_are_warm = definition.settings.measure.warmup > 0  # and so unlike a reference run
        self.state = replace(saved, scale={}) if saved and saved.scale and not is_on else saved
        state = self.state or CalibrationState()
        self.references, self.base = list(state.reference_ids), state.base
        self._base_is_new = self.base is None
        self._speeds = {metric: HostSpeeds(state.breaks.get(metric, {})) for metric in definition.metrics}
        self.scale = Scale.from_data(state.scale)
        self._schedules: dict[str, _Schedule] = {}
        self._count = 0

    @property
    def uncalibrated(self) -> list[str]:
        if not self._is_on or len(self._schedules) < 2:
            return []
        return [name for name, schedule in self._schedules.items() if not schedule.made]

    @property
    def rescalings(self) -> int:
        """How often values have been corrected. A model that was fitted before the last is out of date."""
        return self.state.rescalings if self.state else 0

    def count_rescaling(self) -> None:
        self.state = replace(self.state or CalibrationState(), rescalings=self.rescalings + 1)

    def factors(self, metric: str) -> dict[str, float]:
        """Each host's latest, where that is not 1."""
        return {name: periods[-1].factor for name, periods in self.scale.periods.get(metric, {}).items()}

    def due(self, closing: bool) -> tuple[str, int] | None:
        """A host, and the reference that it should run.

        When `closing`, every host that has run anything is due, so that no late change goes unseen.
        """
        for name in self._hosts.usable(HostState.READY) if self._is_on else ():
            schedule = self._schedules.get(name, _Schedule())
            if (
                not schedule.is_out
                and schedule.in_a_row < _MOST_IN_A_ROW
                and self._needs_reference(name, schedule, closing)
            ):
                working = [one for one in self.references if schedule.failed[one] < 2]
                if working:
                    return name, min(working, key=lambda one: schedule.last.get(one, -1))
        return None

    def set_out(self, host: str, is_out: bool) -> None:
        """Whether a reference run is on its way on this host."""
        self._schedules.setdefault(host, _Schedule()).is_out = is_out

    def observe(self, configuration: int, purpose: Purpose, result: Result, is_new: bool) -> None:
        """Takes every run. One that is not new was stored, and has been judged."""
        if not self._is_on or (result.started is None and purpose != Purpose.REFERENCE):
            return
        schedule, worked = self._schedules.setdefault(result.host, _Schedule()), result.worked
        if purpose == Purpose.REFERENCE:
            schedule.is_out, schedule.since, schedule.in_a_row = False, 0, schedule.in_a_row + is_new
            schedule.failed[configuration] += is_new and not worked
        elif worked and purpose != Purpose.WARMUP:
            schedule.in_a_row = 0
            is_brief = result.metrics.get("time", SHORTEST) < SHORTEST
            schedule.since += not (is_brief and {"time", "cpu"} >= set(self._learned))
            if is_new and len(self.references) < _REFERENCES and configuration not in self.references:
                self.references.append(configuration)
        is_alike = purpose == Purpose.REFERENCE or not self._others_are_warm
        if worked and is_alike and configuration in self.references:
            self._add_reference_run(schedule, configuration, result, is_new)

    def _needs_reference(self, name: str, schedule: _Schedule, closing: bool) -> bool:
        several = len({*self._schedules, *self._hosts.usable(HostState.READY)}) > 1
        if len(self.references) < _REFERENCES and not closing:
            return False
        if not (several or schedule.since >= _EVERY or schedule.in_a_row or schedule.made.total() > _TO_KNOW):
            return False  # a short campaign on one host needs none
        known = min(
            len(self._speeds[metric].current(name)) or _TO_KNOW * bool(schedule.made)
            for metric in self._learned
        )
        unseen = several and any(
            not schedule.made[one] and not schedule.failed[one] for one in self.references
        )
        if closing and not (schedule.since or schedule.made):
            return False
        enough = 2 * len(self.references)
        return unseen or known < enough or schedule.is_suspect or schedule.since >= (1 if closing else _EVERY)

    def _add_reference_run(self, schedule: _Schedule, reference: int, result: Result, is_new: bool) -> None:
        self._count += 1
        schedule.made[reference] += 1
        schedule.last[reference], changed = self._count, False
        for metric, value in result.metrics.items():
            # Memory differs between hosts by a floor, and not by a factor.
            if value > 0 and metric in self._speeds and metric != "memory":
                observation = Observation(result.started or 0.0, reference, math.log(value))
                if is_new:
                    changed |= self._speeds[metric].add(result.host, observation)
                else:
                    self._speeds[metric].restore(result.host, observation)
        if is_new:
            schedule.is_suspect = any(
                self._speeds[metric].is_suspect(result.host) for metric in self._learned
            )
        if changed:
            self._rescale()

    def _rescale(self) -> None:
        seen = [name for name, schedule in self._schedules.items() if schedule.made]
        first = next(iter(self._hosts.statuses), None)
        if self.base is None or (first in seen and self._base_is_new and self._count < _BASE_IS_FIXED):
            self.base = first if first in seen else seen[0]
        periods: dict[str, Any] = {}
        for metric, speeds in self._speeds.items():
            factors = speeds.factors(self.base) if self.base in speeds.hosts else {}
            if unlike := {host: own for host, own in factors.items() if len(own) > 1 or own[0].factor != 1}:
                periods[metric] = unlike
        if not self.scale.is_like(Scale(periods)):
            self.scale = Scale(periods)
        breaks = {metric: speeds.breaks for metric, speeds in self._speeds.items()}
        self.state = CalibrationState(
            list(self.references), self.base, breaks, dict(self.scale.periods), self.rescalings
        )
