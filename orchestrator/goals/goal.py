"""The interface of a goal, with the behaviour that most goals share."""

import math
import statistics
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from perfcamp.inventory.spaces.options import Configuration, Value
from perfcamp.learners.direction import cost_sign
from perfcamp.learners.sizes import FIRST_ROUND, round_size
from perfcamp.orchestrator.goals.snapshot import Assessment, Counts, Snapshot
from perfcamp.orchestrator.records import Entrant, State

if TYPE_CHECKING:
    from perfcamp.inventory.spaces.workloads import Workloads

# With fewer measured configurations, an error is too often low by chance.
MIN_ROWS = 10
CONFIRM_TURNS = 10  # runs of each candidate in `best --confirm`, unless `--turns` says otherwise


@dataclass(frozen=True)
class Sampling:
    """The kind of a campaign's sampling strategy. If all are false, it draws uniformly."""

    is_active: bool = False
    has_design: bool = False  # a fixed list, which is measured first
    has_sequence: bool = False  # an endless order of its own, as distance-based sampling has

    @property
    def chooses(self) -> bool:
        """Whether it chooses configurations in every round."""
        return self.is_active or self.has_sequence


class Limits(NamedTuple):
    """What a configuration's figures must keep to. `broken` gives the conditions that they do not."""

    metrics: Sequence[str] = ()
    broken: Callable[[Mapping[str, Value | None]], list[str]] = lambda _: []
    shows_figures: bool = True
    units: Mapping[str, str] = {}

    def checked(self, entrant: Entrant) -> Entrant:
        """With a failure, if the medians of its runs break a limit."""
        if entrant.failure:
            return entrant
        medians = {name: statistics.median(entrant.limited[name]) for name in self.metrics}
        if not (broken := self.broken({**medians, **entrant.configuration})):
            return entrant
        figures = ", ".join(
            f"{name} {value:,.6g} {self.units.get(name, '')}".strip() for name, value in medians.items()
        )
        failure = f"broke the limit {' and '.join(broken)}" + f", with {figures}" * self.shows_figures
        return replace(entrant, failure=failure, broke_limit=True)


@dataclass(frozen=True)
class GoalSettings:
    """What the campaign file tells its goal."""

    target: float = 0.1
    max_configurations: int | None = None
    max_time: float | None = None
    goals: Mapping[str, str] = field(default_factory=lambda: {"time": "min"})  # of each learned metric
    options: int = 1  # how many the space has
    sampling: Sampling = Sampling()
    baseline: Configuration | None = None  # what a winner is compared with
    limits: Limits = field(default_factory=Limits)  # that a winner must keep
    repeats: int = 1  # the runs that the file asks for
    is_exact: bool = False  # a run gives the same every time
    workloads: "Workloads | None" = None  # that a winner must suit. Its configurations then name the first.

    @property
    def metric(self) -> str:
        """The first that is learned."""
        return next(iter(self.goals))

    @property
    def sign(self) -> int:
        """Turns the first metric into a cost."""
        return cost_sign(self.goals[self.metric])

    @property
    def turns(self) -> int:
        """Of a search's finals. A front has many more finalists."""
        return 1 if self.is_exact else max(self.repeats, 3 if len(self.goals) > 1 else 5)

    @property
    def is_unlimited(self) -> bool:
        return not (self.max_configurations or self.max_time)


class Repeat(NamedTuple):
    """One more run of a measured configuration."""

    configuration: Configuration
    is_check: bool = False  # its first run looks wrong


@dataclass(frozen=True)
class RoundPlan:
    """The size of the next round, and how its configurations are found."""

    size: int
    chosen_share: float = 0.0  # the rest is drawn uniformly
    seeks_best: bool = False  # chosen by expected improvement, and not to improve the model
    reduces: bool = False  # chosen to do as well as the best, with fewer changes from the baseline
    repeats: Sequence[Repeat] = ()  # made after the new configurations


class Goal:
    """Decides what a campaign measures next and when it ends. This base measures until a limit.

    `room` is called before each job. Between two rounds the planner calls `is_at_limit`; then, if nothing
    more will be drawn, `to_confirm` until that gives nothing; then `verdict`. If that is None it calls
    `next_round`, and if it is `budget` or `exhausted`, `last_repeats`. `forecast`, `findings` and `notes` go
    into the status. No method keeps state, so a resume needs none restored.
    """

    learns: ClassVar[bool] = True  # a model, which has an error
    has_target: ClassVar[bool] = False  # it ends on an error, so the model is refitted often
    audits: ClassVar[bool] = False  # uniform draws are predicted beforehand, and give a bound
    chooses_repeats: ClassVar[bool] = False  # under `repeats = "auto"`. Else each value gets a set precision.
    confirms: ClassVar[bool] = False  # it names a winner, and needs no accurate model
    succeeds_at_limit: ClassVar[bool] = False  # ending as `budget` is what was asked for
    headlines: ClassVar[Mapping[State, str]] = {}  # what a state means under this goal, for the terminal
    claim: ClassVar[str] = "The model meets the target of {target}."  # a report's first line, once `met`

    def __init__(self, settings: GoalSettings) -> None:
        self.settings = settings

    @property
    def limit(self) -> float:
        """The most configurations to measure."""
        return self.settings.max_configurations or math.inf

    def room(self, counts: Counts) -> float:
        """How many more configurations may be begun."""
        return self.limit - counts.settled - counts.begun

    def is_at_limit(self, snapshot: Snapshot) -> bool:
        return self.room(snapshot.counts) <= 0 or snapshot.counts.time_left <= 0

    def limit_reached(self, counts: Counts) -> str | None:
        """Its key in the campaign file."""
        return (
            "max_time" if counts.time_left <= 0 else "max_configurations" if self.room(counts) <= 0 else None
        )

    def to_confirm(self, snapshot: Snapshot) -> Sequence[Configuration]:
        """The configurations to measure afresh before the end."""
        return ()

    def last_repeats(self, snapshot: Snapshot, assessment: Assessment) -> Sequence[Repeat]:
        """The repeats to make although nothing more will be drawn."""
        return ()

    def error(self, snapshot: Snapshot, assessment: Assessment) -> float | None:
        """The figure that must meet the target, if the goal has one. None while it is not known."""
        return None

    def verdict(self, snapshot: Snapshot, assessment: Assessment) -> State | None:
        """The state to end in, or None to go on."""
        counts, target, at_limit = snapshot.counts, self.settings.target, self.is_at_limit(snapshot)
        if counts.all_fail or ((snapshot.is_complete or at_limit) and counts.failed and not counts.measured):
            return State.FAILED
        if snapshot.is_complete:
            return State.EXHAUSTED
        if self.has_target and counts.measured >= MIN_ROWS:
            # Part of a design says little about the rest of it, let alone about the space.
            error = None if snapshot.has_design_left else self.error(snapshot, assessment)
            if error is not None and error <= target:
                return State.MET
            noise = assessment.noise
            if noise and noise.is_above(target) and (assessment.accuracy.error or 0) > target:
                return State.NOISY
        return State.BUDGET if at_limit else None

    def next_round(self, snapshot: Snapshot, assessment: Assessment) -> RoundPlan:
        sampling, measured = self.settings.sampling, snapshot.counts.measured
        if not sampling.is_active:  # a configuration for each option, as in the DECART paper
            return RoundPlan(max(self.settings.options, measured // 10 + 1), float(sampling.chooses))
        return self._first_round(snapshot) or RoundPlan(max(round_size(measured), measured // 4), 1.0)

    def forecast(self, snapshot: Snapshot, assessment: Assessment) -> int | None:
        """About how many more configurations it will take, or None if that is not known."""
        if self.has_target or self.limit == math.inf:
            return None
        return int(self.limit) - snapshot.counts.settled

    def repeats_left(self, snapshot: Snapshot, assessment: Assessment) -> int:
        """About how many more runs it will take, once every configuration is measured."""
        return 0

    def findings(self, snapshot: Snapshot) -> dict[str, Any]:
        """The status's fields `best`, `front` and `nearest`, as far as the goal has them."""
        return {}

    def notes(self, snapshot: Snapshot) -> list[str]:
        """On why the campaign has ended, where its state does not say that."""
        return []

    def _first_round(self, snapshot: Snapshot) -> RoundPlan | None:
        """While there are too few rows for a model to choose by."""
        if snapshot.counts.measured >= FIRST_ROUND:
            return None
        return RoundPlan(FIRST_ROUND - snapshot.counts.measured, float(self.settings.sampling.has_sequence))

    def _ranked(self, entrants: Iterable[Entrant]) -> list[Entrant]:
        """The best first, and those that failed last. Equals keep their order."""
        return sorted(entrants, key=self._rank)

    def _rank(self, entrant: Entrant) -> tuple[bool, float]:
        return bool(entrant.failure), 0 if entrant.failure else self.settings.sign * entrant.value


def worst(errors: Iterable[float | None]) -> float | None:
    """Of one error for each metric. None if any is unknown."""
    found = list(errors)
    return None if None in found or not found else max(error or 0.0 for error in found)
