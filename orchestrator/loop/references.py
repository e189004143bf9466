"""Reference runs: which configurations serve as references, and when a host is due to run one."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from perfcamp.learners.timings.floor import EXPENSIVE
from perfcamp.orchestrator.loop.calibration import OTHER_SPEED, Calibration
from perfcamp.orchestrator.loop.hosts import HostHistory
from perfcamp.orchestrator.records import HostState, Purpose, Result

_REFERENCES = 4
_SHARE_OF_TIME = 0.045  # of the whole campaign, that reference runs may take
_FIRST_RUNS = 12  # that may be made ahead of that share, so that a short campaign knows its hosts too
# The reference runs of one host: in any case, if it may differ from the others, and at most.
_LEAST, _IF_SUSPECT, _MOST = 2, 4, 24
_PRECISE = 0.01  # the standard error of a host's level
_MOST_SPEEDS = 4  # at which one host runs one reference


@dataclass
class _Record:
    """What one host has run of the references."""

    runs: int = 0  # that were made as reference runs
    is_in_flight: bool = False
    made: Counter[int] = field(default_factory=Counter)  # the runs that compare with those, by configuration
    failed: Counter[int] = field(default_factory=Counter)
    probes: dict[int, list[float]] = field(default_factory=dict)  # of the first runs of each
    latest: float | None = None  # the probe of the host's latest run


class ReferenceRuns:
    """Has hosts run the first configurations that worked, where the campaign's own repeats show too little.

    That is to compare several hosts, or to see what a change in the cores' speed does to the program.
    """

    def __init__(self, hosts: HostHistory, calibration: Calibration, is_on: bool) -> None:
        self._hosts, self._calibration, self._is_on = hosts, calibration, is_on and bool(calibration.learned)
        self._records: dict[str, _Record] = {}
        self._costs: dict[int, float] = {}  # the seconds of each reference's quickest run
        self._runs = 0
        self._seconds = self._reference_seconds = 0.0

    @property
    def uncalibrated(self) -> list[str]:
        """The hosts whose runs are used, though they could not be compared with the others."""
        working = self._calibration.working_hosts
        if not self._is_on or len(working) < 2:
            return []
        return [name for name in working if not self._is_on_the_scale(name)]

    @property
    def taken_alike(self) -> list[str]:
        """The nodes that were not compared with others, and have the factor of those with their processor."""
        calibration = self._calibration
        others = (
            name
            for name in calibration.working_hosts
            if name not in (*calibration.levels, calibration.scale.base)
        )
        return list(filter(calibration.like_nodes, others))

    @property
    def knows_all_hosts(self) -> bool:
        """Whether a time on one host says what it would be on any other."""
        names = self._hosts.usable(HostState.READY, HostState.STARTING) or self._hosts.names
        if len(self._hosts.names) < 2 or self._are_alike(names):
            return True
        return all(map(self._is_on_the_scale, names))

    def _is_on_the_scale(self, name: str) -> bool:
        """By its own runs, or by those of like nodes."""
        return self._calibration.knows(name) or bool(self._calibration.like_nodes(name))

    def _are_alike(self, names: Iterable[str]) -> bool:
        """Whether they have all worked, and are nodes of batch jobs with one kind of processor."""
        kinds = {self._calibration.kinds.get(name) for name in (*names, *self._calibration.kinds)}
        return len(kinds) == 1 and None not in kinds

    def due(self, closing: bool) -> tuple[str, int] | None:
        """A host, and the reference that it should run. When `closing`, only what cannot be done without."""
        if not self._is_ready(closing):
            return None
        costs = self._affordable()
        on_the_way = sum(record.is_in_flight for record in self._records.values())
        spent = self._reference_seconds + (on_the_way + 1) * max(costs.values())
        is_within_share = spent <= _SHARE_OF_TIME * self._seconds
        made = sum(record.runs for record in self._records.values())
        if not is_within_share and made + on_the_way >= _FIRST_RUNS:
            return None
        ready, working_hosts = self._hosts.usable(HostState.READY), self._calibration.working_hosts
        several = len({*ready, *working_hosts}) > 1
        for name, record in sorted(self._idle(), key=lambda entry: entry[1].runs):
            if closing and name not in working_hosts:
                continue
            is_due = several and self._is_urgent(name, record)
            if is_within_share and not closing and record.runs < _MOST:
                if (number := self._at_another_speed(record, costs)) is not None:
                    return name, number
                is_due = is_due or (several and self._is_vague(name, record))
            if is_due and (working := [number for number in costs if record.failed[number] < 2]):
                return name, min(working, key=record.made.__getitem__)
        return None

    def telling_repeat(self) -> tuple[str, int] | None:
        """A host, and a reference whose repeat would now show how the program follows the cores' speed."""
        if not (self._is_ready(closing=False) and self._calibration.lacks_slope):
            return None
        costs = self._affordable()
        found = ((name, self._at_another_speed(record, costs)) for name, record in self._idle())
        return next(((name, number) for name, number in found if number is not None), None)

    def add_work(self, runs: int, seconds: float) -> None:
        """Counts runs that `observe` is not shown. Reference runs may take a share of their time too."""
        self._runs, self._seconds = self._runs + runs, self._seconds + seconds

    def set_in_flight(self, host: str, is_in_flight: bool) -> None:
        """Whether a reference run is on its way on this host."""
        self._records.setdefault(host, _Record()).is_in_flight = is_in_flight

    def observe(self, configuration: int, purpose: Purpose, result: Result, is_new: bool) -> None:
        """Takes every run. One that is not new was stored."""
        if not self._is_on:
            return
        record, references = self._records.setdefault(result.host, _Record()), self._calibration.references
        seconds = result.seconds or result.wall_time or 1.0
        self.add_work(1, seconds)
        if purpose == Purpose.REFERENCE:
            record.is_in_flight = False
            record.runs += 1
            self._reference_seconds += seconds
            if is_new and not result.worked:
                record.failed[configuration] += 1
        if not result.worked or purpose == Purpose.WARMUP:
            return
        record.latest = result.cores["probe"] if result.cores else None
        if len(references) < _REFERENCES and configuration not in references:
            references.append(configuration)
        if configuration in references:
            if purpose == Purpose.REFERENCE or not self._calibration.has_cold_references:
                record.made[configuration] += 1
            probes = record.probes.setdefault(configuration, [])
            if record.latest and len(probes) < _MOST_SPEEDS:
                probes.append(record.latest)
            self._costs[configuration] = min(seconds, self._costs.get(configuration, seconds))

    def _is_urgent(self, name: str, record: _Record) -> bool:
        """Whether the values may be wrong without another run. The base host is compared with every other."""
        levels = self._calibration.levels
        compared = [levels[name]] if name in levels else []
        if name == self._calibration.scale.base:
            compared = list(levels.values())
        if compared and all(level.error <= _PRECISE for level in compared):
            return False
        if self._is_brief(name) and (
            name not in self._calibration.kinds
            or self._calibration.like_nodes(name)
            or name == self._calibration.scale.base
        ):
            return False
        return record.runs < (_IF_SUSPECT if any(level.is_suspect for level in compared) else _LEAST)

    def _is_brief(self, name: str) -> bool:
        """Whether its job ends so soon that the least reference runs would take more than their share."""
        status = self._hosts.statuses[name]
        mean = self._seconds / max(self._runs, 1)
        return bool(status.walltime and _LEAST * mean > _SHARE_OF_TIME * status.walltime * status.slots)

    def _is_vague(self, name: str, record: _Record) -> bool:
        level = self._calibration.levels.get(name)
        return level is None or level.error > _PRECISE or record.runs < _LEAST

    def _at_another_speed(self, record: _Record, references: Iterable[int]) -> int | None:
        """A reference that has only run at speeds unlike the latest, while a slope is lacking."""
        if not self._calibration.lacks_slope or record.latest is None:
            return None
        latest = record.latest
        distances = {
            number: min(abs(math.log(probe / latest)) for probe in probes)
            for number in references
            if (probes := record.probes.get(number))
            and not record.failed[number]
            and len(probes) < _MOST_SPEEDS
        }
        return next((number for number, distance in distances.items() if distance > OTHER_SPEED), None)

    def _is_ready(self, closing: bool) -> bool:
        return (
            self._is_on
            and bool(self._costs)
            and (closing or len(self._calibration.references) >= _REFERENCES)
        )

    def _idle(self) -> list[tuple[str, _Record]]:
        """The hosts that are ready, and have no reference run on its way."""
        ready = ((name, self._records.get(name) or _Record()) for name in self._hosts.usable(HostState.READY))
        return [(name, record) for name, record in ready if not record.is_in_flight]

    def _affordable(self) -> dict[int, float]:
        """The references that do not take much longer than the average run, or else the cheapest."""
        most = max(EXPENSIVE * self._seconds / max(self._runs, 1), min(self._costs.values()))
        return {number: cost for number, cost in self._costs.items() if cost <= most}
