"""Reference runs: which configurations serve as references, and when a host is due to run one."""

from collections import Counter, deque
from collections.abc import Container
from dataclasses import dataclass, field

from perfcamp.inventory.campaigns.definition import Definition
from perfcamp.inventory.metrics import metric_named
from perfcamp.learners.spacing import varied
from perfcamp.learners.timings.floor import EXPENSIVE
from perfcamp.learners.timings.scale import Timing
from perfcamp.learners.timings.speeds import Observation
from perfcamp.orchestrator.loop.calibration import Calibration
from perfcamp.orchestrator.loop.history import History
from perfcamp.orchestrator.loop.hosts import SHORTEST, HostHistory
from perfcamp.orchestrator.records import HostState, Purpose, Result, RunStatus

_REFERENCES = 4
_RUNS_FOR_SPEED = 2 * _REFERENCES  # runs that tell a host's speed
# So many configurations are run before and after a change, to see whether it touched them all.
_REFERENCES_AFTER_CHANGE = 12
_EVERY = 10  # runs, at the least
_SHARE_OF_TIME = 0.035  # that regular reference runs may take
_REMEMBERED = 2000  # runs, among which further references are sought
_MOST_IN_A_ROW = 3 * _RUNS_FOR_SPEED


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


class ReferenceRuns:
    """Schedules reference runs, and passes their results on to the calibration.

    The references are the first configurations to work. After a change in speed, more are added.
    """

    def __init__(
        self, definition: Definition, history: History, hosts: HostHistory, calibration: Calibration
    ) -> None:
        self._hosts, self._learned, self._is_on = hosts, definition.learned, calibration.is_on
        self._calibration, self._speeds = calibration, calibration.speeds
        self._others_are_warm = definition.settings.measure.warmup > 0  # and so unlike a reference run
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

    def add_work(self, host: str, runs: int, seconds: float) -> None:
        """Of runs that it is not shown. Reference runs may take a share of their time too."""
        if self._is_on and seconds:
            schedule = self._schedules.setdefault(host, _Schedule())
            schedule.runs, schedule.seconds = schedule.runs + runs, schedule.seconds + seconds

    def keep_only(self, numbers: Container[int]) -> None:
        """No other configuration can become a reference any more."""
        self._seconds = {number: seconds for number, seconds in self._seconds.items() if number in numbers}
        self._others = deque((run for run in self._others if run[0] in numbers), _REMEMBERED)

    def set_in_flight(self, host: str, is_in_flight: bool) -> None:
        """Whether a reference run is on its way on this host."""
        self._schedules.setdefault(host, _Schedule()).is_in_flight = is_in_flight

    def observe(self, configuration: int, purpose: Purpose, result: Result, is_new: bool) -> None:
        """Takes every run. One that is not new was stored, and has been judged."""
        if not self._is_on or (result.started is None and purpose != Purpose.REFERENCE):
            return
        schedule, worked = self._schedules.setdefault(result.host, _Schedule()), result.worked
        seconds = result.seconds or result.wall_time or 1.0
        schedule.runs, schedule.seconds = schedule.runs + 1, schedule.seconds + seconds
        if purpose == Purpose.REFERENCE:
            schedule.reference_seconds += seconds
            schedule.is_in_flight, schedule.since = False, 0
            if is_new:
                schedule.in_a_row += 1
            if is_new and not worked:
                schedule.failed[configuration] += 1
        elif result.status == RunStatus.CUT_SHORT:  # as all would be, if the host had slowed down
            schedule.in_a_row, schedule.since = 0, schedule.since + 1
        elif worked and purpose != Purpose.WARMUP:
            schedule.in_a_row = 0
            is_brief = result.wall_time is not None and result.wall_time < SHORTEST
            if not (is_brief and all(metric_named(name).is_duration for name in self._learned)):
                schedule.since += 1
            if (
                is_new
                and len(self._calibration.references) < _REFERENCES
                and configuration not in self._calibration.references
            ):
                self._calibration.references.append(configuration)
        is_alike = purpose == Purpose.REFERENCE or not self._others_are_warm
        if worked:
            self._seconds[configuration] = min(seconds, self._seconds.get(configuration, seconds))
        if worked and is_alike and configuration in self._calibration.references:
            self._add_reference_run(schedule, configuration, result, is_new)
        elif worked and is_alike:
            self._others.append((configuration, result.timing))

    def _next_reference(self, name: str, schedule: _Schedule, closing: bool) -> int | None:
        if len(self._calibration.references) < _REFERENCES and not closing:
            return None
        working = [number for number in self._calibration.references if schedule.failed[number] < 2]
        regular = [number for number in self._calibration.references[:_REFERENCES] if number in working]
        regular.sort(key=lambda number: schedule.last.get(number, -1))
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
            unmade := [number for number in regular if not (schedule.made[number] or schedule.failed[number])]
        ):
            return unmade[0]
        reference = self._cheap(schedule, regular)[0]
        if schedule.is_suspect or self._is_unknown(name, schedule, several):
            return reference
        working = self._cheap(schedule, working)
        for metric in self._learned:
            seen = {run.reference for run in self._speeds[metric].current(name)}
            missing = {run.reference for run in self._speeds[metric].previous(name)} - seen
            if to_repeat := [number for number in working if number in missing]:
                return to_repeat[0]
        if schedule.doubted in working:
            return schedule.doubted
        return reference if self._is_regular_run_due(schedule, reference, closing) else None

    def _is_unknown(self, name: str, schedule: _Schedule, several: bool) -> bool:
        """Whether the host needs reference runs at once, whatever they cost."""
        has_changed = any(self._speeds[metric].previous(name) for metric in self._learned)
        if self._history.estimator.is_spread and not (several or has_changed or self._others_are_warm):
            return False  # the campaign's own first repeats are of the references
        unobserved = _RUNS_FOR_SPEED if schedule.made else 0  # no number of runs would show that metric
        known = min(len(self._speeds[metric].current(name)) or unobserved for metric in self._learned)
        return known < 2 * len(self._calibration.references[:_REFERENCES])

    def _cheap(self, schedule: _Schedule, references: list[int]) -> list[int]:
        """Those that do not take much longer than the host's average run, or else the cheapest."""
        costs = {number: self._seconds.get(number, 0.0) for number in references}
        most = max(EXPENSIVE * schedule.seconds / max(schedule.runs, 1), min(costs.values()))
        return [number for number in references if costs[number] <= most]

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
            if (times := [run.when or 0 for run in timings if run.host == host])
            and before[0].when <= min(times) <= max(times) <= before[-1].when
            and configuration not in self._calibration.references
        ]
        eligible = eligible and self._cheap(self._schedules[host], eligible)
        known, keys = list({run.reference for run in before}), self._history.keys
        places = varied(
            [keys[number] for number in eligible],
            [keys[number] for number in known],
            _REFERENCES_AFTER_CHANGE - len(known),
        )
        for added in (eligible[place] for place in places):
            self._calibration.add_reference(added, runs[added])

    def _add_reference_run(self, schedule: _Schedule, reference: int, result: Result, is_new: bool) -> None:
        self._count += 1
        schedule.made[reference] += 1
        schedule.last[reference] = self._count
        if not is_new:
            self._calibration.restore(reference, result.timing)
            return
        learned, host = [self._speeds[metric] for metric in self._learned], result.host
        before = [speeds.previous(host) for speeds in learned]
        has_changed = self._calibration.add(reference, result.timing)
        for speeds, period in zip(learned, before, strict=True):
            if speeds.previous(host) != period:
                self._add_references(host, speeds.previous(host))
        schedule.is_suspect = any(speeds.is_suspect(host) for speeds in learned)
        if schedule.doubted == reference:
            schedule.doubted = None
        elif schedule.is_suspect and schedule.doubted is None:
            schedule.doubted = reference
        if has_changed:
            self._calibration.update()
