"""What is waiting to be run and what is out: which run is next, and when a configuration has had enough."""

import math
import random
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

from perfcamp.inventory.campaigns.definition import Definition
from perfcamp.inventory.spaces.options import Configuration
from perfcamp.inventory.spaces.space import Key
from perfcamp.learners.timings.repeats import Repeats
from perfcamp.learners.timings.scale import Scale, Timing
from perfcamp.orchestrator.loop.history import History
from perfcamp.orchestrator.loop.hosts import HostHistory
from perfcamp.orchestrator.loop.references import ReferenceRuns
from perfcamp.orchestrator.records import Entrant, Job, Purpose, Result, RunStatus

_MOST_LOSSES = 3  # in a row, after which a configuration counts as `lost`
_SHARE_OF_TARGET, _FINEST = 1 / 3, 0.002  # of the precision that `repeats = "auto"` aims at
_DETERMINISTIC = 4  # configurations whose repeats agree exactly, which shows that the metrics are so
_MOST_INTERLEAVED = 8  # configurations whose repeats are shuffled together


@dataclass(frozen=True)
class RunPolicy:
    """The runs that one configuration gets."""

    metrics: list[str]  # whose spread decides
    repeats: Repeats
    warmups: int = 0
    on_one_host: bool = False  # all runs are made on the host of the first, so they need no calibration
    spreads_runs: bool = False  # a configuration gets one run, and the goal asks for any others later
    is_automatic: bool = False  # the file asks for no repeats, so deterministic metrics get none

    @classmethod
    def of(cls, definition: Definition, may_spread: bool = False) -> "RunPolicy":
        """`may_spread` says that the goal can choose repeats. It does, unless the file says how many."""
        measure, learned = definition.settings.measure, definition.learned
        if definition.system.is_exact:
            return cls(learned, Repeats(1, 1))
        least, most = measure.min_repeats, measure.max_repeats
        if measure.repeats != "auto":
            least = most = measure.repeats
        elif "max_repeats" in measure.model_fields_set:
            least = min(least, most)
        is_explicit = {"precision", "min_repeats", "max_repeats"} & measure.model_fields_set
        is_automatic = measure.repeats == "auto" and not is_explicit
        if may_spread and is_automatic:
            return cls(learned, Repeats(1, 1), measure.warmup, spreads_runs=True)
        precision = measure.precision or max(_SHARE_OF_TARGET * definition.settings.stop.error, _FINEST)
        return cls(
            learned, Repeats(least, max(least, most), precision), measure.warmup, is_automatic=is_automatic
        )


@dataclass(eq=False, slots=True)
class Measurement:
    """The runs of one configuration for one purpose, while they are being made, one after another."""

    key: Key
    policy: RunPolicy
    purpose: Purpose = Purpose.MEASURE
    runs: list[Timing] = field(default_factory=list)
    host: str | None = None  # where its next run must be
    is_extra: bool = False  # it adds runs to a configuration that has a value
    is_begun: bool = False
    has_worked: bool = False
    failure: Result | None = None  # the run that ended it
    lost_on: list[str] = field(default_factory=list)  # hosts, since it last worked
    failed_on: dict[str, Result | None] = field(default_factory=dict)  # None once the host has been blamed
    _warmed: int = 0

    @property
    def _is_cold(self) -> bool:
        return self._warmed < self.policy.warmups

    @property
    def suspects(self) -> list[str]:
        """The other hosts of its failed runs, where any of them may have been the cause."""
        failures = (row for row in self.failed_on.values() if row and row.status != RunStatus.BUILD_FAILED)
        return [name for failure in failures for name in failure.other_hosts.split(",") if name]

    @property
    def next_purpose(self) -> Purpose:
        return Purpose.WARMUP if self._is_cold else self.purpose

    def add(self, result: Result, hosts: HostHistory) -> None:
        """A lost run is made again. Any other failure is final, unless another host passes the run."""
        if result.worked:
            self._add_success(result, hosts)
            return
        if self.policy.on_one_host and self._is_cold and result.status != RunStatus.LOST:
            self._warmed += 1  # a cold run may time out. With no second opinion, only the timed run decides.
            return
        self.cool()
        if result.status == RunStatus.LOST:
            self.lost_on.append(result.host)
            is_final = len(self.lost_on) >= _MOST_LOSSES
        else:
            is_final = self.policy.on_one_host or result.host in self.failed_on
            is_final |= result.status == RunStatus.CUT_SHORT or result.has_outlasted_its_job
            self.failed_on[result.host] = result
            is_final = is_final or hosts.is_conclusive(self.failed_on)
        self.failure = result if is_final else None

    def cool(self) -> None:
        """Its next run may be on any host, after new warm-ups."""
        self.host, self._warmed = None, 0

    def status(self, scale: Scale) -> str | None:
        """None while more runs are needed."""
        repeats = self.policy.repeats
        if self.failure:
            return self.failure.status
        if len(self.runs) < repeats.least:
            return None
        if len(self.runs) >= repeats.most:
            return RunStatus.OK
        values = [scale.values(metric, self.runs) for metric in self.policy.metrics]
        return RunStatus.OK if repeats.suffice(values) else None

    def _add_success(self, result: Result, hosts: HostHistory) -> None:
        self.has_worked = True
        if not (self.policy.on_one_host and self._is_cold):  # or a timed run could be lost without end
            self.lost_on.clear()
        for host, failure in self.failed_on.items():
            if failure and host != result.host:
                hosts.blame(failure)
                self.failed_on[host] = None
        if self._is_cold:
            self._warmed += 1
            self.host = result.host if result.host in hosts.statuses else None
        else:
            self.runs.append(result.timing)


class RunQueue:
    """Orders the measurements that need a run, and keeps track of the jobs that are out."""

    def __init__(
        self,
        history: History,
        hosts: HostHistory,
        references: ReferenceRuns,
        policy: RunPolicy,
    ) -> None:
        self._history, self._hosts, self._references = history, hosts, references
        self.policy = policy
        self._one_run = policy if policy.on_one_host else RunPolicy(policy.metrics, Repeats(1, 1))
        self.waiting: deque[Measurement] = deque()
        self.out: dict[int, Measurement] = {}  # by the job's id
        self.begun = 0  # configurations that have had a job since the opening, and have no outcome yet
        self._confirmations: list[Measurement] = []
        self._last_confirmation: dict[Key, Measurement] = {}
        self.extending: set[Key] = set()  # that have a value, and more runs coming
        self.exempt: list[Key] = []  # a search's baseline, which is measured even past a limit
        self._agreeing = 0.0  # configurations whose repeats have agreed exactly, while none have differed
        self._telling: Key | None = None  # the latest that was repeated to see what the cores' speed does
        self.only_host: str | None = None  # once a policy with `on_one_host` has had a run
        # Of a suite: keys that differ only in their last value, the benchmark, are measured by one run.
        self.shares_runs = False

    def next(self, may_begin: bool = True, closing: bool = False) -> Measurement | None:
        """What to send a job of. A reference run that is due goes first, unless a warm-up would be wasted.

        Once the first configurations have all failed, only one that has worked so far gets more runs.
        """
        if self._history.all_fail:
            return next((measurement for measurement in self.waiting if measurement.has_worked), None)
        self._add_telling_repeat()
        running = {row.key[:-1] for row in self.out.values()} if self.shares_runs else ()
        for measurement in self.waiting:
            if running and measurement.key[:-1] in running:
                continue
            if (
                may_begin
                or measurement.is_begun
                or measurement.is_extra
                or measurement.purpose != Purpose.MEASURE
                or measurement.key in self.exempt
            ):
                return measurement if measurement.host else self._reference(closing=False) or measurement
        is_last = closing and all(row.purpose == Purpose.REFERENCE for row in self.out.values())
        return self._reference(closing=True) if is_last else None

    def send(self, measurement: Measurement, number: int, purpose: Purpose, cutoff: float | None) -> Job:
        """After a loss it runs alone, so that a second loss can be no other run's doing."""
        if measurement.purpose == Purpose.REFERENCE:
            self._references.set_in_flight(str(measurement.host), True)
        else:
            self.waiting.remove(measurement)
        if measurement.purpose == Purpose.MEASURE and not (measurement.is_begun or measurement.is_extra):
            self.begun += 1
        measurement.is_begun, self.out[number] = True, measurement
        return Job(
            number,
            dict(self._configuration(measurement)),
            purpose,
            measurement.host or self.only_host,
            avoid=frozenset([*measurement.lost_on, *measurement.failed_on, *measurement.suspects]),
            alone=bool(measurement.lost_on),
            cutoff=cutoff,
        )

    def withdraw(self, job: Job) -> None:
        measurement = self.out.pop(job.id)
        if measurement.purpose == Purpose.REFERENCE:
            self._references.set_in_flight(str(measurement.host), False)
        else:
            measurement.cool()
            self.waiting.appendleft(measurement)

    def receive(self, job: Job, result: Result) -> str | None:
        """The configuration's status, if this run settles its value or its failure."""
        measurement = self.out.pop(job.id)
        if measurement.purpose == Purpose.REFERENCE:
            return None
        if measurement.policy.on_one_host:
            self.only_host = result.host
        measurement.add(result, self._hosts)
        status = measurement.status(self._history.estimator.scale)
        if measurement.policy.is_automatic and not measurement.is_extra:
            status = self._unless_deterministic(measurement, status)
        if status is None:
            self.waiting.insert(self._place(measurement, result), measurement)
        elif measurement.is_extra:
            return self._end_extra(measurement, status)
        elif measurement.purpose == Purpose.MEASURE:
            self.begun -= 1
            return status
        return None

    def repeat(self, key: Key, purpose: Purpose) -> None:
        """Queues one more run of a configuration that has a value."""
        runs = [*self._history.timings[key]]
        policy = replace(self.policy, repeats=Repeats(len(runs) + 1, len(runs) + 1))
        self.extending.add(key)
        self.waiting.append(Measurement(key, policy, purpose, runs, is_extra=True))

    @property
    def busy(self) -> list[Key]:
        """The configurations that have a run out or coming, other than a reference run."""
        return [row.key for row in (*self.waiting, *self.out.values()) if row.purpose != Purpose.REFERENCE]

    @property
    def is_confirming(self) -> bool:
        return bool(self._last_confirmation)

    def confirm(self, keys: Sequence[Key]) -> None:
        """Queues a fresh run of each, in this order."""
        self.waiting.extendleft(reversed(list(map(self._next_confirmation, keys))))

    def restore_confirmation(self, key: Key, result: Result) -> None:
        """Takes a confirming run from the store."""
        self._next_confirmation(key).add(result, self._hosts)

    def forget_confirmations(self) -> None:
        """Once a search has gone on, they do not compare with the next. A failure still counts."""
        self._confirmations = [measurement for measurement in self._confirmations if measurement.failure]
        self._last_confirmation.clear()

    def confirmations(self, metric: str, metrics: Sequence[str] = ()) -> list[Entrant]:
        """One for each run, in the order in which they were asked for."""
        estimator, runs = self._history.estimator, dict[Key, list[Timing]]()
        for measurement in self._confirmations:
            runs.setdefault(measurement.key, []).extend(measurement.runs)
        corrected = {key: iter(estimator.scale.corrected_runs(runs[key])) for key in runs}
        entrants = []
        for measurement in self._confirmations:
            rows = list(islice(corrected[measurement.key], len(measurement.runs)))
            own = {name: [row[name] for row in rows if name in row] for name in (metric, *metrics)}
            entrant = Entrant(
                self._configuration(measurement),
                own[metric],
                failure=measurement.failure.reason or str(RunStatus.FAILED) if measurement.failure else "",
                is_done=measurement.status(estimator.scale) is not None,
                metrics={name: own[name] for name in metrics},
            )
            entrants.append(entrant)
        return entrants

    def _unless_deterministic(self, measurement: Measurement, status: str | None) -> str | None:
        """Once all repeats so far have given the very same values, a single run is enough."""
        values = {tuple(map(run.metrics.get, self.policy.metrics)) for run in measurement.runs}
        if len(values) > 1:
            self._agreeing = -math.inf
        elif len(measurement.runs) == 2:
            self._agreeing += 1
        return status or (RunStatus.OK if values and self._agreeing >= _DETERMINISTIC else None)

    def _end_extra(self, measurement: Measurement, status: str) -> str | None:
        """A repeat that fails makes its configuration a failure, as any of its first runs would have.

        If it is lost, the configuration keeps its value, and stays in `extending` to get no further run.
        """
        if status == RunStatus.LOST:
            return None
        self.extending.discard(measurement.key)
        return status

    def _configuration(self, measurement: Measurement) -> Configuration:
        return self._history.drawn[measurement.key].configuration

    def _next_confirmation(self, key: Key) -> Measurement:
        """One that was interrupted goes on."""
        last = self._last_confirmation.get(key)
        if last is None or last.status(self._history.estimator.scale):
            self._last_confirmation[key] = last = Measurement(key, self._one_run, Purpose.CONFIRM)
            self._confirmations.append(last)
        return last

    def _add_telling_repeat(self) -> None:
        """Where repeats are chosen one by one, this one comes next, before the cores change speed again."""
        if not (self.policy.spreads_runs and self.waiting) or self._telling in self.extending:
            return
        if self.is_confirming or self.waiting[0].host or not (found := self._references.telling_repeat()):
            return
        host, key = found[0], self._history.keys[found[1]]
        if key in self._history.timings and key not in self.extending:
            self._telling = key
            self.repeat(key, Purpose.MEASURE)
            self.waiting.rotate(1)
            self.waiting[0].host = host

    def _reference(self, closing: bool) -> Measurement | None:
        if not (due := self._references.due(closing)):
            return None
        host, number = due
        return Measurement(self._history.keys[number], self._one_run, Purpose.REFERENCE, host=host)

    def _place(self, measurement: Measurement, result: Result) -> int:
        """Where in the queue its next run goes. A slow period should hit few runs of one configuration."""
        if measurement.policy.warmups or not result.worked or measurement.purpose == Purpose.CONFIRM:
            return 0
        rng = random.Random(self._history.positions[measurement.key] * 1009 + len(measurement.runs))
        return rng.randint(1, min(2 + self._history.settled, _MOST_INTERLEAVED))
