"""The records of a comparison: its pairs of runs, and what it has found. They are stored."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from types import MappingProxyType
from typing import Any, NamedTuple

from perfcamp.inventory.spaces.options import Configuration, sorted_values
from perfcamp.learners.timings.scale import Scale, Timing
from perfcamp.orchestrator.records import Result, RunStatus, TextEnum

EVERYWHERE = "true"  # the condition that all configurations meet


class Suspect(NamedTuple):
    """A region in which the versions seem to differ."""

    where: str  # in the language of constraints
    metric: str | None  # None for whether a run fails
    is_worse: bool
    benchmark: str | None = None  # of a suite


class Side(NamedTuple):
    """How one version's run of a pair ended."""

    metrics: dict[str, float]
    failure: str = ""
    is_lost: bool = False  # with its host, which says nothing of the version
    timing: Timing | None = None  # as it was measured, if it worked
    benchmarks: "Mapping[str, Side]" = MappingProxyType({})  # of a suite that has worked

    @classmethod
    def of(cls, result: Result) -> "Side":
        if result.worked:
            return cls(result.metrics, timing=result.timing)
        said = result.last_error_line
        return cls(
            {}, (result.reason or "failed") + (f": {said}" if said else ""), result.status == RunStatus.LOST
        )


class PairRole(TextEnum):
    """What a history makes a pair for."""

    PLAIN = ""  # as in a comparison of its two versions, which are neighbours among those measured
    PROBE = "probe"  # to find the commit at which its suspect has changed
    SPAN = "span"  # to find a change that is too gradual to show between neighbours
    RANGE = "range"  # to confirm such a change, between the commits that it was narrowed down to


class Pair(NamedTuple):
    """A run of each version on one configuration. Without `draw` or `suspect`, it narrows a region down."""

    configuration: Configuration
    draw: int | None = None  # the number of the uniform draw that it tests
    suspect: Suspect | None = None  # that it is to confirm
    old: Side | None = None  # None until both runs have ended
    new: Side | None = None
    is_new_first: bool = False
    versions: tuple[str, str] | None = None  # in a history
    role: PairRole = PairRole.PLAIN

    @property
    def benchmarks(self) -> list[str]:
        """Those that either version has reported."""
        return list({name: None for side in (self.new, self.old) if side for name in side.benchmarks})

    def of_benchmark(self, name: str | None) -> "Pair":
        """A side is None if it has no result of the benchmark. For None, the pair is as it is."""
        if name is None or not (self.old and self.new):
            return self
        return self._replace(old=self.old.benchmarks.get(name), new=self.new.benchmarks.get(name))


def corrected(pairs: Iterable[Pair], scale: Scale) -> list[Pair]:
    """With their runs corrected for the state of their cores. The two runs of a pair share their host."""
    pairs, scale = list(pairs), replace(scale, hosts={})
    if not scale.corrects:
        return pairs
    groups: dict[object, list[int]] = {}
    for number, pair in enumerate(pairs):
        groups.setdefault((pair.versions, sorted_values(pair.configuration)), []).append(number)
    for numbers in groups.values():
        olds = _corrected([pairs[number].old for number in numbers], scale)
        news = _corrected([pairs[number].new for number in numbers], scale)
        for number, old, new in zip(numbers, olds, news, strict=True):
            pairs[number] = pairs[number]._replace(old=old, new=new)
    return pairs


def _corrected(sides: list[Side | None], scale: Scale) -> list[Side | None]:
    """The runs of one version on one configuration are corrected together."""
    metrics = iter(scale.corrected_runs([side.timing for side in sides if side and side.timing]))
    names = {name for side in sides if side for name in side.benchmarks}
    parts = {
        name: _corrected([side and side.benchmarks.get(name) for side in sides], scale) for name in names
    }
    return [
        side
        and side._replace(
            metrics=next(metrics) if side.timing else side.metrics,
            benchmarks={name: parts[name][place] or part for name, part in side.benchmarks.items()},
        )
        for place, side in enumerate(sides)
    ]


@dataclass(frozen=True)
class Change:
    """The new version's value over the old one's, less 1, with its 95% interval."""

    change: float
    low: float
    high: float
    pairs: int
    # The typical values. A store of format 10 or earlier lacks them, as does a change in failures.
    old: float | None = field(default=None, kw_only=True)
    new: float | None = field(default=None, kw_only=True)


@dataclass(frozen=True)
class Region(Change):
    """A confirmed difference. If it is in failures, `change` is the share of runs that fail more or less."""

    where: str
    metric: str | None
    is_worse: bool
    share: float  # of the space
    example: Configuration
    failure: str = ""  # of the example
    commands: dict[str, dict[str, str]] = field(default_factory=dict)  # of the example, by version and step
    is_single: bool = False  # it is one configuration, the example
    # If it was profiled: each function's `name` and `file`, its `old` and `new` cost, and their `unit`.
    functions: list[dict[str, Any]] = field(default_factory=list)


@dataclass(frozen=True)
class Commit:
    """A commit, as a history names it."""

    hash: str
    number: int  # in the range, whose start is 0
    version: str  # the value of `_version` in its runs
    subject: str
    author: str
    date: str


@dataclass(frozen=True, kw_only=True)
class Culprit(Region):
    """A change in a history. It lies after `since`, up to and including `commit`."""

    commit: str
    since: str
    commits: int  # in between, with the last. It is 1 if `since` is the parent.
    subject: str
    author: str
    date: str
    is_gradual: bool = False
    is_accepted: bool = False
    numbers: tuple[int, int] = (0, 0)  # of `since` and `commit` in the range

    @property
    def urgency(self) -> tuple[bool, int]:
        """Regressions that are not accepted come before the rest, and later changes before earlier ones."""
        return self.is_worse and not self.is_accepted, self.numbers[1]


@dataclass(frozen=True)
class Curve:
    """How a metric has moved in one region since the first commit: a number, the change, and its interval."""

    metric: str
    where: str
    points: list[tuple[int, float, float, float]]


@dataclass(frozen=True)
class Timeline:
    """What a history has found."""

    total: int  # commits in the range
    measured: list[Commit]
    changes: list[Culprit]  # the oldest first
    curves: list[Curve]
    unsettled: list[dict[str, str]]  # the stretches where a regression is not ruled out: since, commit, why
    settled: int  # the stretches in which it is
    skipped: list[dict[str, str]]  # the commits that do not work: commit, why
    longest: int  # the most commits that lie unmeasured between two that were
    new_runs: int  # since the range was given its present end

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> "Timeline":
        kinds = {"measured": Commit, "changes": Culprit, "curves": Curve}
        rows: dict[str, Any] = {name: [kind(**row) for row in data[name]] for name, kind in kinds.items()}
        return cls(**data | rows)


class Standing(TextEnum):
    """What is known of one configuration."""

    WORSE = "worse"  # confirmed, by itself or with its region
    BETTER = "better"
    CLEARED = "cleared"  # a change for the worse by the threshold is ruled out
    OPEN = "open"


@dataclass(frozen=True)
class Row(Change):
    """What was measured of one configuration, in one metric."""

    configuration: Configuration
    metric: str
    standing: str


@dataclass(frozen=True)
class Gap:
    """Configurations that could not be compared."""

    cause: str  # "fails" in both versions, or is "only old" or "only new"
    where: str  # a condition that they meet. Empty if there is none that others do not meet too.
    share: float  # of all that either version has
    examples: list[Configuration]
    failure: str = ""  # of the first


def are_too_large(gaps: Iterable[Gap], share: float) -> bool:
    """Whether too much could not be compared for the verdict to be `clean`."""
    return sum(gap.share for gap in gaps) > share + 1e-9


@dataclass(frozen=True)
class Findings:
    """What a comparison knows so far. Its verdict is the state in its status."""

    threshold: float
    share: float
    goals: dict[str, str]  # by metric
    changes: dict[str, Change] = field(default_factory=dict)  # over the whole space, by metric
    regions: list[Region] = field(default_factory=list)  # the worst first
    ruled_out: dict[str, int | None] = field(default_factory=dict)  # most conditions, or None for any
    suspects: list[Suspect] = field(default_factory=list)  # that a limit left unconfirmed
    unexplained: list[Configuration] = field(default_factory=list)  # worse on their own, and in no region
    scattered: dict[str, float] = field(default_factory=dict)  # the share of such draws, by metric
    old: str = ""  # the names of the versions
    new: str = ""
    held: dict[str, Configuration] = field(default_factory=dict)  # by version, the options that only it has
    notes: list[str] = field(default_factory=list)
    table: list[Row] = field(default_factory=list)  # the worst first
    uncompared: list[Gap] = field(default_factory=list)
    method: str = "sample"  # or "each" configuration is judged, or the revisions are the "same"
    unmeasured: int = 0  # configurations that a limit kept "each" from running
    is_paired: bool = True  # or the results were stored ones
    is_suite: bool = False
    where: list[str] = field(default_factory=list)  # the conditions on what is compared
    timeline: Timeline | None = None  # of a history, which has it in place of regions and a table

    @property
    def uncompared_share(self) -> float:
        return sum(gap.share for gap in self.uncompared)

    @property
    def is_incomplete(self) -> bool:
        return are_too_large(self.uncompared, self.share)

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> "Findings":
        records: dict[str, Any] = {
            "changes": {metric: Change(**change) for metric, change in data["changes"].items()},
            "regions": [Region(**region) for region in data["regions"]],
            "suspects": [Suspect(*suspect) for suspect in data["suspects"]],
            "table": [Row(**row) for row in data.get("table", ())],
            "uncompared": [Gap(**gap) for gap in data.get("uncompared", ())],
            "timeline": data.get("timeline") and Timeline.from_data(data["timeline"]),
        }
        return cls(**data | records)
