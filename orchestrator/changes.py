"""The records of a comparison: its pairs of runs, and what it has found. They are stored."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from perfcamp.inventory.spaces.options import Configuration, sorted_values
from perfcamp.learners.timings.scale import Scale, Timing
from perfcamp.orchestrator.records import Result, RunStatus

EVERYWHERE = "true"  # the condition that all configurations meet


class Suspect(NamedTuple):
    """A region in which the versions seem to differ."""

    where: str  # in the language of constraints
    metric: str | None  # None for whether a run fails
    is_worse: bool


class Side(NamedTuple):
    """How one version's run of a pair ended."""

    metrics: dict[str, float]
    failure: str = ""
    is_lost: bool = False  # with its host, which says nothing of the version
    timing: Timing | None = None  # as it was measured, if it worked

    @classmethod
    def of(cls, result: Result) -> "Side":
        if result.worked:
            return cls(result.metrics, timing=result.timing)
        said = result.last_error_line
        return cls(
            {}, (result.reason or "failed") + (f": {said}" if said else ""), result.status == RunStatus.LOST
        )


class Pair(NamedTuple):
    """A run of each version on one configuration. Without `draw` or `suspect`, it narrows a region down."""

    configuration: Configuration
    draw: int | None = None  # the number of the uniform draw that it tests
    suspect: Suspect | None = None  # that it is to confirm
    old: Side | None = None  # None until both runs have ended
    new: Side | None = None


def corrected(pairs: Iterable[Pair], scale: Scale) -> list[Pair]:
    """With their runs corrected for the state of their cores. The two runs of a pair share their host."""
    pairs, scale = list(pairs), replace(scale, hosts={})
    if not scale.corrects:
        return pairs
    groups: dict[object, dict[tuple[int, int], Timing]] = {}  # by configuration and version
    sides = [[pair.old, pair.new] for pair in pairs]
    for number, pair in enumerate(pairs):
        for version, side in enumerate(sides[number]):
            if side and side.timing:
                groups.setdefault((sorted_values(pair.configuration), version), {})[number, version] = (
                    side.timing
                )
    for group in groups.values():
        found = zip(group.items(), scale.corrected_runs(list(group.values())), strict=True)
        for ((number, version), timing), metrics in found:
            sides[number][version] = Side(metrics, timing=timing)
    return [pair._replace(old=old, new=new) for pair, (old, new) in zip(pairs, sides, strict=True)]


@dataclass(frozen=True)
class Change:
    """The new version's value over the old one's, less 1, with its 95% interval."""

    change: float
    low: float
    high: float
    pairs: int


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

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> "Findings":
        records: dict[str, Any] = {
            "changes": {metric: Change(**change) for metric, change in data["changes"].items()},
            "regions": [Region(**region) for region in data["regions"]],
            "suspects": [Suspect(*suspect) for suspect in data["suspects"]],
        }
        return cls(**data | records)
