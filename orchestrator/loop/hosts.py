"""What a campaign has seen of its hosts: their work, their faults, and what disturbed their timings."""

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from perfcamp.inventory.metrics import MEMORY, metric_named
from perfcamp.learners.timings.blame import is_faulty
from perfcamp.orchestrator.loop.calls import is_call
from perfcamp.orchestrator.records import NO_FAULT, HostState, HostStatus, Job, Result, RunStatus

SHORTEST = 0.005  # seconds. Below it, starting the process is much of what is timed.
_LEAST_MEMORY = 12e6  # bytes. Below it, a run's peak may be the supervisor's, which a child inherits.
BUSY_CORES = 0.5  # of other work, from which a host counts as busy
_BUSY_SECONDS = 3  # of timed runs, before that is judged
_LEAST_RUNS = 10  # before a running campaign warns of short ones
_MOST_AGENT_WARNINGS = 3
_MOST_COMPARED = 1000  # configurations whose repeats show whether a metric varies
_MOST_OPINIONS = 4  # hosts that one configuration may fail on

Running = Mapping[str, Sequence[tuple[Job, float]]]  # each host's jobs, with the times at which they started


@dataclass
class _Work:
    """What a host has done, over all resumes."""

    runs: int = 0
    failed: int = 0
    lost: int = 0
    seconds: float = 0.0


@dataclass
class _Reliability:
    """A host's failures of runs that then worked elsewhere.

    It starts anew on a resume, so a host that has been repaired gets a new chance.
    """

    runs: int = 0
    blamed: int = 0
    in_a_row: int = 0
    last_pass: int = 0  # the number of that run


class HostHistory:
    """Counts each host's work, decides when a failure needs a second opinion, and sets faulty hosts aside."""

    def __init__(self) -> None:
        self.statuses: Mapping[str, HostStatus] = {}
        self.set_aside: dict[str, str] = {}  # with the reason
        self.running: Running = {}
        self.earlier_nodes: Collection[str] = ()  # that were in batch jobs before a resume
        self._work: dict[str, _Work] = {}
        self._reliability: dict[str, _Reliability] = {}

    @property
    def names(self) -> list[str]:
        """Of all hosts, present and past."""
        return [name for name in {**self.statuses, **self._work} if name]

    def is_node(self, name: str) -> bool:
        """Whether it is, or was, in a batch job."""
        status = self.statuses.get(name)
        return name in self.earlier_nodes or bool(status and (status.job or status.state == HostState.ENDED))

    def usable(self, *states: HostState) -> list[str]:
        return [
            name
            for name, host in self.statuses.items()
            if host.state in states and name not in self.set_aside
        ]

    def add_work(self, host: str, other_hosts: str, status: str, runs: int, seconds: float) -> None:
        work = self._work.setdefault(host, _Work())
        work.runs += runs
        if status == RunStatus.LOST:
            work.lost += runs
        if status not in (RunStatus.OK, *NO_FAULT):
            work.failed += runs
        for name in [host, *filter(None, other_hosts.split(","))]:
            self._work.setdefault(name, _Work()).seconds += seconds

    def count(self, result: Result) -> None:
        self.add_work(result.host, result.other_hosts, result.status, 1, result.seconds or 0.0)
        if result.host in self.statuses:
            record = self._reliability.setdefault(result.host, _Reliability())
            record.runs += 1
            if result.worked:
                record.last_pass, record.in_a_row = record.runs, 0

    def forget_running(self, job: Job, result: Result) -> None:
        names = self.running.keys() & {result.host, *result.other_hosts.split(",")}
        left = {name: [entry for entry in self.running[name] if entry[0].id != job.id] for name in names}
        self.running = {**self.running, **left} if left else self.running

    def is_conclusive(self, failed_on: Collection[str]) -> bool:
        """Whether these failures are the configuration's own. Two agree only if one of them can work."""
        if (
            not set(self.usable(HostState.READY, HostState.STARTING)) - set(failed_on)
            or len(failed_on) >= _MOST_OPINIONS
        ):
            return True
        records = (self._reliability.get(name, _Reliability()) for name in failed_on)
        return len(failed_on) > 1 and any(record.last_pass and not record.in_a_row for record in records)

    def blame(self, failure: Result) -> None:
        """The configuration has worked on another host."""
        name, record = failure.host, self._reliability.setdefault(failure.host, _Reliability())
        record.blamed += 1
        record.in_a_row += record.last_pass < record.runs
        totals = (
            sum(row.blamed for row in self._reliability.values()),
            sum(row.runs for row in self._reliability.values()),
        )
        in_a_row = min(record.in_a_row, record.runs - record.last_pass)
        if is_faulty(in_a_row, record.blamed, record.runs, *totals) and set(self.usable(HostState.READY)) - {
            name
        }:
            said = failure.last_error_line
            reason = f"it failed {record.blamed} runs that work elsewhere. The last {failure.reason}"
            self.set_aside.setdefault(name, reason + (f": {said}" if said else ""))

    def summary(self, factors: Mapping[str, float]) -> dict[str, dict[str, Any]]:
        """The status's field `hosts`."""
        found = {}
        for name in self.names:
            usual = HostState.ENDED if name in self.earlier_nodes else HostState.ABSENT
            status = self.statuses.get(name, HostStatus(usual))
            if name in self.set_aside:
                status = HostStatus(HostState.SET_ASIDE, 0, self.set_aside[name])
            found[name] = {
                **vars(status),
                **vars(self._work.get(name, _Work())),
                "factor": factors.get(name, 1.0),
                "running": [
                    {"configuration": job.configuration, "purpose": job.purpose, "since": round(since, 1)}
                    for job, since in (self.running.get(name, ()) if status.slots else ())
                ],
            }
        return found


@dataclass
class _RunConditions:
    """The other work and the tools that a host's runs were timed beside."""

    seconds: float = 0.0
    others: float = 0.0  # CPU seconds that went elsewhere meanwhile
    machine: dict[str, Any] = field(default_factory=dict)
    changes: dict[str, str] = field(default_factory=dict)


class TimingWarnings:
    """Looks for reasons to trust measurements less: a busy host, short or small runs, a tool that changed."""

    def __init__(
        self,
        learned: Sequence[str],
        limited: Collection[str],
        corrected: Callable[[], Collection[str] | None],
    ) -> None:
        """`corrected` gives the metrics that are corrected for their cores, or None if that is turned off."""
        self._is_timed = any(metric_named(name).is_duration for name in learned)
        self._learned, self._corrected = learned, corrected
        self._varies = self._is_timed  # from run to run. Otherwise it does not matter how busy a host is.
        self._first_values: dict[Hashable, list[float | None]] = {}
        self._uses_memory = any(metric_named(name).is_sampled for name in (*learned, *limited))
        self._hosts: dict[str, _RunConditions] = {}
        self._runs = self._short = self._small = 0
        self._agent_warnings: Counter[str] = Counter()  # what hosts said of runs that worked

    def observe(self, configuration: Hashable, result: Result) -> None:
        if (seconds := result.wall_time) is None or not result.machine:
            return
        host = self._hosts.setdefault(result.host, _RunConditions())
        self._runs += 1
        if not self._varies and (
            configuration in self._first_values or len(self._first_values) < _MOST_COMPARED
        ):
            values = list(map(result.metrics.get, self._learned))
            self._varies = self._first_values.setdefault(configuration, values) != values
        if result.reason:
            self._agent_warnings[result.reason] += 1
        if seconds < SHORTEST and not is_call(result):
            self._short += 1
        if result.metrics.get(MEMORY.name, _LEAST_MEMORY) < _LEAST_MEMORY and not is_call(result):
            self._small += 1
        if result.busy is not None:
            host.seconds += seconds
            host.others += seconds * result.busy
        if result.machine is not host.machine:
            before, now = (
                {**facts, **facts.get("tools", {}), "tools": None} for facts in (host.machine, result.machine)
            )
            host.changes |= {
                name: f"{before[name]} to {value}"
                for name, value in now.items()
                if before.get(name, value) != value
            }
            host.machine = result.machine

    def final_notes(self) -> list[str]:
        """The warnings that hold at the end."""
        return [text for _, text in self.current(ending=True)]

    def current(self, ending: bool) -> Iterator[tuple[str, str]]:
        """Each with a name that stays the same while its figures change."""
        if self._is_timed and self._runs >= (1 if ending else _LEAST_RUNS) and self._short > self._runs / 4:
            yield (
                "short",
                (
                    f"{self._short / self._runs:.0%} of the runs took under {SHORTEST * 1000:g} ms, which "
                    "is too short to time well: much of that time is spent starting the process. Give the "
                    "program more work."
                ),
            )
        if self._uses_memory and self._small:
            yield (
                "small",
                (
                    "Some runs may need less memory than is shown, because perfcamp cannot measure below "
                    "about 10 MB. For smaller sizes, have the program print its own peak, and read that as a "
                    "metric."
                ),
            )
        if ending:  # until then, each was shown as it came
            for text, runs in self._agent_warnings.most_common(_MOST_AGENT_WARNINGS):
                yield text, f"In {runs:,} of {self._runs:,} runs: {text}"
        for name, host in self._hosts.items():
            if self._varies and host.seconds >= _BUSY_SECONDS and host.others > BUSY_CORES * host.seconds:
                yield f"busy {name}", self._on_busy(name, host)
            for thing, change in host.changes.items():
                yield f"{thing} {name}", f"On {name}, {thing} changed during the campaign, from {change}."

    def _on_busy(self, name: str, host: _RunConditions) -> str:
        taken = f"{name} was busy: other processes took {host.others / host.seconds:.1f} cores' worth of time"
        if (corrected := self._corrected()) is None:
            return f"{taken} where runs were timed. With `calibrate = true`, runs can be corrected for that."
        if all(metric in corrected for metric in self._learned):
            return f"{taken} where runs were timed. Runs are corrected for that."
        return f"{taken} where runs were timed. No correction for that has been found to help so far."
