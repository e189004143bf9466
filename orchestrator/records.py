"""The records that pass between a campaign, its store and whoever measures.

The values of the enums are stored and printed, so they never change.
"""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import starmap, zip_longest
from typing import TYPE_CHECKING, Any, NamedTuple

from perfcamp.agents.statuses import RunStatus as RunStatus
from perfcamp.agents.statuses import TextEnum as TextEnum
from perfcamp.inventory.metrics import WALL_TIME
from perfcamp.inventory.spaces.options import Configuration
from perfcamp.learners.timings.cores import CoreState
from perfcamp.learners.timings.scale import Scale, Timing

if TYPE_CHECKING:
    from perfcamp.inventory.spaces.workloads import Workloads


class State(TextEnum):
    """Where a campaign stands. docs/commands.md says what each means."""

    RUNNING = "running"
    INTERRUPTED = "interrupted"
    MET = "met"
    EXHAUSTED = "exhausted"
    FOUND = "found"
    INFEASIBLE = "infeasible"
    NOISY = "noisy"
    BUDGET = "budget"
    FAILED = "failed"
    CLEAN = "clean"  # the last three are a comparison's
    REGRESSED = "regressed"
    UNDECIDED = "undecided"


FIRST_FAILURES = 10  # a campaign gives up when so many configurations have failed, and none has worked

# The statuses of configurations that have no value, and may well work.
NO_FAULT = (RunStatus.LOST, RunStatus.CUT_SHORT)


PAST_WALLTIME = "did not end within the walltime of "  # begins a reason, which goes on with the seconds


class Purpose(TextEnum):
    """Why a run is made."""

    MEASURE = "measure"
    REMEASURE = "remeasure"  # checks a run that looks wrong
    WARMUP = "warmup"
    REFERENCE = "reference"  # shows how fast a host is
    CONFIRM = "confirm"  # measures one of the best afresh
    COMPARE = "compare"  # is one of a pair, with the same configuration of another version
    PROFILE = "profile"  # shows which functions take the time
    IMPORT = "import"  # was made elsewhere

    @property
    def counts(self) -> bool:
        """Whether such a run is part of its configuration's value."""
        return self in (Purpose.MEASURE, Purpose.REMEASURE)


class Role(TextEnum):
    """How a configuration came to be drawn. Only uniform draws audit the model."""

    UNIFORM = "uniform"
    CHOSEN = "chosen"


class HostState(TextEnum):
    """Whether a host can be given jobs."""

    QUEUED = "queued"  # it stands for batch jobs that wait
    STARTING = "starting"
    READY = "ready"
    SERVING = "serving"  # it is kept for the service of another host's runs
    DOWN = "down"  # for now. It is tried again.
    ENDED = "ended"  # its batch job has ended as planned
    REFUSED = "refused"  # until the user mends something
    SET_ASIDE = "set-aside"  # it fails runs that work elsewhere
    ABSENT = "absent"  # it made runs before a resume, and is not among the hosts now


class Prediction(NamedTuple):
    """What the model said of a configuration before it was measured."""

    rows: int  # that the model was fitted to
    metrics: dict[str, float]
    typical_speed: dict[str, float] | None = None  # of the scale at the time

    def value(self, metric: str, scale: Scale) -> float:
        """On a later scale."""
        return self.metrics[metric] * scale.since(metric, self.typical_speed)


class Draw(NamedTuple):
    """A configuration that a campaign has decided to measure."""

    configuration: Configuration
    role: Role
    prediction: Prediction | None = None


@dataclass(frozen=True)
class Job:
    """One run to be made. Its `purpose` is "measure", "warmup", or "confirm" for the best once more.

    A campaign that knows its hosts also asks for "reference" and "remeasure" runs, and says where.
    """

    id: int
    configuration: Configuration
    purpose: Purpose
    host: str | None = None  # the only one that may run it
    avoid: frozenset[str] = frozenset()  # hosts to use only if there is no other
    alone: bool = False  # with nothing else running on its host
    cutoff: float | None = None  # the seconds of `time` after which it has lost, and may be cut short


@dataclass(frozen=True)
class HostStatus:
    """A host's state, with its slots if it is ready, and otherwise the reason why not."""

    state: HostState
    slots: int = 0
    reason: str = ""
    job: str | None = None  # the batch job that it is a node of
    walltime: float | None = None  # the seconds that this job had left when the host was ready


@dataclass(frozen=True)
class Result:
    """How a run ended. Only the status "ok" has metrics."""

    status: RunStatus | str
    metrics: dict[str, float] = field(default_factory=dict)
    host: str = ""
    reason: str = ""
    command: str = ""
    exit_code: int | None = None
    stdout: str = ""
    stderr: str = ""
    started: float | None = None  # by its host's clock, in seconds since 1970
    seconds: float | None = None  # that it held its slot, with its build and untimed steps
    load: float | None = None  # its host's load average when it began
    busy: float | None = None  # cores' worth of other work on its cores
    machine: dict[str, Any] = field(default_factory=dict)  # the processor, kernel, governor and tools
    at_least: float | None = None  # the seconds of `time` after which it was stopped
    other_hosts: str = ""  # of its service or its further nodes, with commas between
    cores: dict[str, float] | None = None  # their state while it ran, as the fields of a `CoreState`
    drift: dict[str, float] | None = None  # by metric, a factor that a store up to format 9 had for the run
    # Under a profiler: `functions`, each with name, file and cost, and their `unit`. Or why it is `missing`.
    profile: dict[str, Any] | None = None
    part_of: int | None = None  # for a further benchmark of a suite, the job whose run has measured it
    options: Configuration | None = field(default=None, compare=False)  # of its job, if it has `cores`
    benchmarks: Mapping[str, float | None] | None = None  # a suite's, in seconds. None for one that failed

    @property
    def worked(self) -> bool:
        return self.status == RunStatus.OK

    @property
    def has_outlasted_its_job(self) -> bool:
        return self.reason.startswith(PAST_WALLTIME)

    @property
    def wall_time(self) -> float | None:
        return self.metrics.get(WALL_TIME.name)

    @property
    def last_error_line(self) -> str:
        """The last line of its standard error, cut to a length that suits a message."""
        return self.stderr.strip().rpartition("\n")[2][:200]

    @property
    def timing(self) -> Timing:
        cores = CoreState(**self.cores) if self.cores else None
        return Timing(self.host, self.metrics, cores, self.drift, self.options)


RunsByMetric = dict[str, list[float]]


@dataclass(frozen=True)
class Entrant:
    """A configuration that competes to be the best, with the runs that it is judged by."""

    configuration: Configuration
    runs: list[float]  # of the metric that ranks it
    failure: str = ""  # why it dropped out
    is_done: bool = True  # it needs no more runs
    metrics: RunsByMetric = field(default_factory=dict)  # each that is optimized or has a limit
    broke_limit: bool = False  # that is its failure, and its runs have worked
    contexts: list[RunsByMetric] = field(default_factory=list)  # the runs that were folded into these

    @property
    def value(self) -> float:
        return statistics.median(self.runs)

    @property
    def in_each_context(self) -> list[RunsByMetric]:
        return self.contexts or [self.metrics]

    def plus(self, later: "Entrant") -> "Entrant":
        """With the runs of a later turn."""
        return Entrant(
            self.configuration,
            self.runs + later.runs,
            self.failure or later.failure,
            metrics=_joined(self.metrics, later.metrics),
            contexts=list(starmap(_joined, zip_longest(self.contexts, later.contexts, fillvalue={}))),
        )


def _joined(first: RunsByMetric, second: RunsByMetric) -> RunsByMetric:
    return {name: first.get(name, []) + second.get(name, []) for name in first | second}


@dataclass(frozen=True)
class Ranking:
    """The result of a confirmation: of a search's finals, or of `perfcamp best --confirm`."""

    metric: str
    goal: str  # "min" or "max"
    entrants: list[Entrant]  # the winner first, and those that failed last
    baseline: Entrant | None = None
    # As a share of the baseline: that of the winner, or of the best other entrant if the baseline is kept.
    change: float | None = None
    margin: float | None = None  # of its 95% interval
    notes: list[str] = field(default_factory=list)  # reasons to trust it less
    where: list[str] = field(default_factory=list)  # the conditions that the entrants were chosen under
    workloads: "Workloads | None" = None  # that the runs are folded over. See `contexts.py`.
    bests: list[float] = field(default_factory=list)  # on each of them
    of_search: bool = False
    keeps_baseline: bool = False  # nothing was shown to beat it
    baseline_breaks: list[str] = field(default_factory=list)  # these limits

    def answers(self, goals: Mapping[str, str], where: Sequence[str], workloads: "Workloads | None") -> bool:
        """Whether it was made for this question."""
        several = workloads if workloads and workloads.are_several else None
        case = workloads.cases[0] if workloads else {}
        is_on_workloads = self.workloads == several and case.items() <= self.entrants[0].configuration.items()
        return goals == {self.metric: self.goal} and list(where) == self.where and is_on_workloads

    def for_answers(self) -> "Ranking":
        """An answer treats a single workload as no workload."""
        is_single = self.workloads and not self.workloads.are_several
        return replace(self, workloads=None, bests=[]) if is_single else self
