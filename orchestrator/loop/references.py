"""Reference runs: which configurations serve as references, and when a host is due to run one."""

from collections import Counter
from dataclasses import dataclass, field

from perfcamp.learners.timings.floor import EXPENSIVE
from perfcamp.orchestrator.loop.calibration import Calibration
from perfcamp.orchestrator.loop.hosts import HostHistory
from perfcamp.orchestrator.records import HostState, Purpose, Result

_REFERENCES = 4
_SHARE_OF_TIME = 0.045  # of the whole campaign, that reference runs may take
_FIRST_RUNS = 12  # that may be made ahead of that share, so that a short campaign knows its hosts too
# The reference runs of one host: in any case, if it may differ from the others, and at most.
_LEAST, _IF_SUSPECT, _MOST = 2, 4, 24
_PRECISE = 0.01  # the standard error of a host's level


@dataclass
class _Record:
    """What one host has run of the references."""

    runs: int = 0  # that were made as reference runs
    is_in_flight: bool = False
    made: Counter[int] = field(default_factory=Counter)  # the runs that compare with those, by configuration
    failed: Counter[int] = field(default_factory=Counter)


class ReferenceRuns:
    """Has hosts run the first configurations that worked, where the campaign's own repeats show too little.

    That is to compare several hosts, or to see what a change in the cores' speed does to the program.
    """

    def __init__(self, hosts: HostHistory, calibration: Calibration, is_on: bool) -> None:
        self._hosts, self._calibration, self._is_on = hosts, calibration, is_on and bool(calibration.learned)
        self._records: dict[str, _Record] = {}
        self._costs: dict[int, float] = {}  # the seconds of each reference's quickest run
        self._runs = self._reference_runs = 0  # the second with those that are on their way
        self._seconds = self._reference_seconds = 0.0

    @property
    def uncalibrated(self) -> list[str]:
        """The hosts whose runs are used, though they could not be compared with the others."""
        working = self._calibration.working_hosts
        if not self._is_on or len(working) < 2:
            return []
        return [name for name in working if not self._calibration.knows(name)]

    @property
    def knows_all_hosts(self) -> bool:
        """Whether a time on one host says what it would be on any other."""
        names = self._hosts.usable(HostState.READY, HostState.STARTING) or self._hosts.names
        return len(self._hosts.names) < 2 or all(map(self._calibration.knows, names))

    def due(self, closing: bool) -> tuple[str, int] | None:
        """A host, and the reference that it should run. When `closing`, only what cannot be done without."""
        if not (self._is_on and self._costs) or (
            len(self._calibration.references) < _REFERENCES and not closing
        ):
            return None
        costs = self._affordable()
        on_the_way = self._reference_runs - sum(record.runs for record in self._records.values())
        spent = self._reference_seconds + (on_the_way + 1) * max(costs.values())
        is_within_share = spent <= _SHARE_OF_TIME * self._seconds
        if not is_within_share and self._reference_runs >= _FIRST_RUNS:
            return None
        ready = {name: self._records.get(name, _Record()) for name in self._hosts.usable(HostState.READY)}
        several = len({*ready, *self._calibration.working_hosts}) > 1
        for name, record in sorted(ready.items(), key=lambda entry: entry[1].runs):
            if record.is_in_flight or (closing and name not in self._calibration.working_hosts):
                continue
            is_due = several and self._is_urgent(name, record)
            is_due = is_due or (is_within_share and not closing and self._is_wanted(name, record, several))
            if is_due and (working := [number for number in costs if record.failed[number] < 2]):
                return name, min(working, key=record.made.__getitem__)
        return None

    def add_work(self, runs: int, seconds: float) -> None:
        """Counts runs that `observe` is not shown. Reference runs may take a share of their time too."""
        self._runs, self._seconds = self._runs + runs, self._seconds + seconds

    def set_in_flight(self, host: str, is_in_flight: bool) -> None:
        """Whether a reference run is on its way on this host."""
        record = self._records.setdefault(host, _Record())
        self._reference_runs += is_in_flight - record.is_in_flight
        record.is_in_flight = is_in_flight

    def observe(self, configuration: int, purpose: Purpose, result: Result, is_new: bool) -> None:
        """Takes every run. One that is not new was stored."""
        if not self._is_on:
            return
        record, references = self._records.setdefault(result.host, _Record()), self._calibration.references
        seconds = result.seconds or result.wall_time or 1.0
        self.add_work(1, seconds)
        if purpose == Purpose.REFERENCE:
            self.set_in_flight(result.host, False)
            record.runs += 1
            self._reference_runs += 1
            self._reference_seconds += seconds
            if is_new and not result.worked:
                record.failed[configuration] += 1
        if not result.worked or purpose == Purpose.WARMUP:
            return
        if len(references) < _REFERENCES and configuration not in references:
            references.append(configuration)
        if configuration in references:
            if purpose == Purpose.REFERENCE or not self._calibration.has_cold_references:
                record.made[configuration] += 1
            self._costs[configuration] = min(seconds, self._costs.get(configuration, seconds))

    def _is_urgent(self, name: str, record: _Record) -> bool:
        """Whether the values may be wrong without another run. The base host is compared with every other."""
        levels = self._calibration.levels
        compared = [levels[name]] if name in levels else []
        if name == self._calibration.scale.base:
            compared = list(levels.values())
        if compared and all(level.error <= _PRECISE for level in compared):
            return False
        return record.runs < (_IF_SUSPECT if any(level.is_suspect for level in compared) else _LEAST)

    def _is_wanted(self, name: str, record: _Record, several: bool) -> bool:
        level = self._calibration.levels.get(name)
        is_vague = several and (level is None or level.error > _PRECISE or record.runs < _LEAST)
        return record.runs < _MOST and (is_vague or self._calibration.lacks_slope)

    def _affordable(self) -> dict[int, float]:
        """The references that do not take much longer than the average run, or else the cheapest."""
        most = max(EXPENSIVE * self._seconds / max(self._runs, 1), min(self._costs.values()))
        return {number: cost for number, cost in self._costs.items() if cost <= most}
