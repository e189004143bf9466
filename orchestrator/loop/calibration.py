"""Reference runs: when a host is due for one, and the scale that follows from them."""

import math
from collections import Counter, deque
from collections.abc import Container, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from perfcamp.inventory.campaigns.definition import Definition
from perfcamp.learners.spacing import varied
from perfcamp.learners.stopping.noise import EXPENSIVE
from perfcamp.learners.timings.scale import Scale, Timing
from perfcamp.learners.timings.speeds import HostSpeeds, Observation, UnevenChange
from perfcamp.orchestrator.loop.history import History
from perfcamp.orchestrator.loop.hosts import SHORTEST, HostHistory
from perfcamp.orchestrator.records import HostState, Purpose, Result, RunStatus
from perfcamp.orchestrator.store.schema import CalibrationState

_REFERENCES = 4
_RUNS_FOR_SPEED = 2 * _REFERENCES  # runs that tell a host's speed
_REFERENCES_AFTER_CHANGE = (
    12  # configurations that are run before and after a change, to see whether it touched them all
)
_EVERY = 10  # runs, at the least
_SHARE_OF_TIME = 0.035  # that regular reference runs may take
_REMEMBERED = 2000  # runs, among which further references are sought
_MOST_IN_A_ROW = 3 * _RUNS_FOR_SPEED
_BASE_IS_FIXED = 40  # reference runs, after which a first host that is late cannot set the scale


@dataclass
class _Schedule:
    """The reference runs that one host has made, from which follows when its next is due."""

    since: int = 0  # runs since its last reference run
    in_a_row: int = 0
    is_in_flight: bool = False
    is_suspect: bool = False
    doubted: int | None = None  # a reference whose latest run was far off
    runs: int = 0
    seconds: float = 0.0
    reference_seconds: float = 0.0
    made: Counter[int] = field(default_factory=Counter)
    failed: Counter[int] = field(default_factory=Counter)
    last: dict[int, int] = field(default_factory=dict)


class Calibration:
    """Schedules reference runs, and keeps the scale that follows from them.

    The references are the first configurations to work, and go by their ids in the store. After a change in
    speed, more are added. `state` is a new object whenever there is something new to save.
    """

    def __init__(
        self,
        definition: Definition,
        history: History,
        hosts: HostHistory,
        saved: CalibrationState | None,
        is_on: bool,
    ) -> None:
        self._hosts, self._learned, self._is_on = hosts, definition.learned, is_on
        self._sizes = definition.sizes
        self._others_are_warm = definition.settings.measure.warmup > 0  # and so unlike a reference run
        self.state = replace(saved, scale={}) if saved and saved.scale and not is_on else saved
        state = self.state or CalibrationState()
        self.references, self.base = list(state.reference_ids), state.base
        self._base_is_new = self.base is None
        self._speeds = {metric: HostSpeeds(state.breaks.get(metric, {})) for metric in definition.metrics}
        self.scale = Scale.from_data(state.scale)
        self._schedules: dict[str, _Schedule] = {}
        self._count = 0
        self._history = history
        self._seconds: dict[int, float] = {}  # of each configuration's quickest run
        self._others: deque[tuple[int, Timing]] = deque(maxlen=_REMEMBERED)  # runs of no reference

    @property
    def uncalibrated(self) -> list[str]:
        if not self._is_on or len(self._schedules) < 2:
            return []
        return [name for name, schedule in self._schedules.items() if not schedule.made]

    @property
    def knows_all_hosts(self) -> bool:
        """Whether a time on one host says what it would be on any other."""
        names = self._hosts.usable(HostState.READY, HostState.STARTING) or self._hosts.names
        known = {name for name, schedule in self._schedules.items() if schedule.made and self._is_on}
        return len(self._hosts.names) < 2 or known >= set(names)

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

    def due(self, closing: bool) -> tuple[str, int] | None:
        """A host, and the reference that it should run.

        When `closing`, every host that has run anything is due, so that no late change goes unseen.
        """
        for name in self._hosts.usable(HostState.READY) if self._is_on else ():
            schedule = self._schedules.get(name, _Schedule())
            is_free = not schedule.is_in_flight and schedule.in_a_row < _MOST_IN_A_ROW
            if is_free and (reference := self._next_reference(name, schedule, closing)) is not None:
                return name, reference
        return None

    def units(self) -> dict[str, float]:
        """By metric, the factor of the base host's first runs. It moves as its typical speed does."""
        hosts = self.scale.periods
        return {
            metric: own[self.base][0].factor
            for metric, own in hosts.items()
            if self.base and self.base in own
        }

    def uneven_changes(self, metric: str) -> dict[str, list[UnevenChange]]:
        speeds = self._speeds[metric]
        return {host: changes for host in speeds.hosts if (changes := speeds.uneven_changes(host))}

    def add_work(self, host: str, runs: int, seconds: float) -> None:
        """Of runs that it is not shown. Reference runs may take a share of their time too."""
        if self._is_on and seconds:
            schedule = self._schedules.setdefault(host, _Schedule())
            schedule.runs, schedule.seconds = schedule.runs + runs, schedule.seconds + seconds

    def keep_only(self, numbers: Container[int]) -> None:
        """No other configuration can become a reference any more."""
        self._seconds = {one: seconds for one, seconds in self._seconds.items() if one in numbers}
        self._others = deque((one for one in self._others if one[0] in numbers), _REMEMBERED)

    def set_in_flight(self, host: str, is_in_flight: bool) -> None:
        """Whether a reference run is on its way on this host."""
        self._schedules.setdefault(host, _Schedule()).is_in_flight = is_in_flight

    def observe(self, configuration: int, purpose: Purpose, result: Result, is_new: bool) -> None:
        """Takes every run. One that is not new was stored, and has been judged."""
        if not self._is_on or (result.started is None and purpose != Purpose.REFERENCE):
            return
        schedule, worked = self._schedules.setdefault(result.host, _Schedule()), result.worked
        seconds = result.seconds or result.metrics.get("time") or 1.0
        schedule.runs, schedule.seconds = schedule.runs + 1, schedule.seconds + seconds
        if purpose == Purpose.REFERENCE:
            schedule.reference_seconds += seconds
            schedule.is_in_flight, schedule.since, schedule.in_a_row = False, 0, schedule.in_a_row + is_new
            schedule.failed[configuration] += is_new and not worked
        elif result.status == RunStatus.CUT_SHORT:  # as all would be, if the host had slowed down
            schedule.in_a_row, schedule.since = 0, schedule.since + 1
        elif worked and purpose != Purpose.WARMUP:
            schedule.in_a_row = 0
            is_brief = result.metrics.get("time", SHORTEST) < SHORTEST
            schedule.since += not (is_brief and {"time", "cpu"} >= set(self._learned))
            if is_new and len(self.references) < _REFERENCES and configuration not in self.references:
                self.references.append(configuration)
        is_alike = purpose == Purpose.REFERENCE or not self._others_are_warm
        if worked:
            self._seconds[configuration] = min(seconds, self._seconds.get(configuration, seconds))
        if worked and is_alike and configuration in self.references:
            self._add_reference_run(schedule, configuration, result, is_new)
        elif worked and is_alike:
            self._others.append((configuration, result.timing))

    def _next_reference(self, name: str, schedule: _Schedule, closing: bool) -> int | None:
        if len(self.references) < _REFERENCES and not closing:
            return None
        working = [one for one in self.references if schedule.failed[one] < 2]
        regular = [one for one in self.references[:_REFERENCES] if one in working]
        regular.sort(key=lambda one: schedule.last.get(one, -1))
        if not regular or (closing and not (schedule.since or schedule.made)):
            return None
        several = len({*self._schedules, *self._hosts.usable(HostState.READY)}) > 1
        if not (
            several
            or schedule.since >= _EVERY
            or schedule.in_a_row
            or schedule.made.total() > _RUNS_FOR_SPEED
        ):
            return None  # a short campaign on one host needs none
        if several and (
            unmade := [one for one in regular if not (schedule.made[one] or schedule.failed[one])]
        ):
            return unmade[0]
        reference = self._cheap(schedule, regular)[0]
        if schedule.is_suspect or self._is_unknown(name, schedule, several):
            return reference
        working = self._cheap(schedule, working)
        for metric in self._learned:
            seen = {one.reference for one in self._speeds[metric].current(name)}
            missing = {one.reference for one in self._speeds[metric].previous(name)} - seen
            if to_repeat := [one for one in working if one in missing]:
                return to_repeat[0]
        if schedule.doubted in working:
            return schedule.doubted
        return reference if self._is_regular_run_due(schedule, reference, closing) else None

    def _is_unknown(self, name: str, schedule: _Schedule, several: bool) -> bool:
        """Whether the host needs reference runs at once, whatever they cost."""
        has_changed = any(self._speeds[metric].previous(name) for metric in self._learned)
        if self._history.spreads_runs and not (several or has_changed or self._others_are_warm):
            return False  # the campaign's own first repeats are of the references
        known = min(
            len(self._speeds[metric].current(name)) or _RUNS_FOR_SPEED * bool(schedule.made)
            for metric in self._learned
        )
        return known < 2 * len(self.references[:_REFERENCES])

    def _cheap(self, schedule: _Schedule, references: list[int]) -> list[int]:
        """Those that do not take much longer than the host's average run, or else the cheapest."""
        costs = {one: self._seconds.get(one, 0.0) for one in references}
        most = max(EXPENSIVE * schedule.seconds / max(schedule.runs, 1), min(costs.values()))
        return [one for one in references if costs[one] <= most]

    def _is_regular_run_due(self, schedule: _Schedule, reference: int, closing: bool) -> bool:
        """A last run before the end is due whatever it costs."""
        if closing:
            return schedule.since > 0
        spent = schedule.reference_seconds + self._seconds.get(reference, 0.0)
        return schedule.since >= _EVERY and spent <= _SHARE_OF_TIME * schedule.seconds

    def _add_references(self, host: str, before: list[Observation]) -> None:
        """Configurations of all kinds that the host ran only in that period become references."""
        runs: dict[int, list[Timing]] = {}
        for configuration, timing in self._others:
            runs.setdefault(configuration, []).append(timing)
        eligible = [
            configuration
            for configuration, timings in runs.items()
            if (times := [one.when or 0 for one in timings if one.host == host])
            and before[0].when <= min(times) <= max(times) <= before[-1].when
            and configuration not in self.references
        ]
        eligible = eligible and self._cheap(self._schedules[host], eligible)
        known, keys = list({one.reference for one in before}), self._history.keys
        places = varied(
            [keys[one] for one in eligible],
            [keys[one] for one in known],
            _REFERENCES_AFTER_CHANGE - len(known),
        )
        for added in (eligible[place] for place in places):
            self.references.append(added)
            for timing in runs[added]:
                for speeds, observation in self._observations(added, timing):
                    speeds.insert(timing.host, observation)

    def _observations(self, reference: int, run: Timing) -> Iterator[tuple[HostSpeeds, Observation]]:
        for metric, value in run.metrics.items():
            # Memory differs between hosts by a floor, and not by a factor.
            if value > 0 and metric in self._speeds and metric not in self._sizes:
                yield self._speeds[metric], Observation(run.when or 0.0, reference, math.log(value))

    def _add_reference_run(self, schedule: _Schedule, reference: int, result: Result, is_new: bool) -> None:
        self._count += 1
        schedule.made[reference] += 1
        schedule.last[reference], changed = self._count, False
        learned = [self._speeds[metric] for metric in self._learned]
        for speeds, observation in self._observations(reference, result.timing):
            if not is_new:
                speeds.restore(result.host, observation)
                continue
            before = speeds.previous(result.host)
            changed |= speeds.add(result.host, observation)
            if speeds in learned and (now := speeds.previous(result.host)) != before:
                self._add_references(result.host, now)
        if is_new:
            schedule.is_suspect = any(speeds.is_suspect(result.host) for speeds in learned)
            if schedule.doubted == reference:
                schedule.doubted = None
            elif schedule.is_suspect and schedule.doubted is None:
                schedule.doubted = reference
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
