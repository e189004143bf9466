"""The interface of a goal, with the behaviour that most goals share."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

from perfcamp.inventory.metrics import WALL_TIME
from perfcamp.inventory.spaces.options import Configuration
from perfcamp.learners.sizes import FIRST_ROUND, round_size
from perfcamp.orchestrator.aims.description import Description
from perfcamp.orchestrator.aims.rounds.snapshot import Assessment, Counts, Snapshot
from perfcamp.orchestrator.records import State

# With fewer measured configurations, an error is too often low by chance.
MIN_ROWS = 10

S = TypeVar("S", bound=Snapshot)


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


@dataclass(frozen=True)
class GoalSettings:
    """What the campaign file tells its goal."""

    target: float = 0.1
    max_configurations: int | None = None
    max_time: float | None = None
    goals: Mapping[str, str] = field(
        default_factory=lambda: {WALL_TIME.name: WALL_TIME.goal}
    )  # of each learned metric
    options: int = 1  # how many the space has
    sampling: Sampling = Sampling()

    @property
    def metric(self) -> str:
        """The first that is learned."""
        return next(iter(self.goals))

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


class Goal(Generic[S]):
    """Decides what a campaign measures next and when it ends. This base measures until a limit.

    `room` is called before each job. Between two rounds the planner calls `is_at_limit`; then, if nothing
    more will be drawn, `to_confirm` until that gives nothing; then `verdict`. If that is None it calls
    `next_round`, and if it is `budget` or `exhausted`, `last_repeats`. `forecast`, `findings` and `notes` go
    into the status. No method keeps state, so a resume needs none restored.
    """

    description: ClassVar[Description] = Description()
    chooses_repeats: ClassVar[bool] = False  # under `repeats = "auto"`. Else each value gets a set precision.

    def __init__(self, settings: GoalSettings) -> None:
        self.settings = settings

    @property
    def limit(self) -> float:
        """The most configurations to measure."""
        return self.settings.max_configurations or math.inf

    def room(self, counts: Counts) -> float:
        """How many more configurations may be begun."""
        return self.limit - counts.settled - counts.begun

    def is_at_limit(self, snapshot: S) -> bool:
        return self.room(snapshot.counts) <= 0 or snapshot.counts.time_left <= 0

    def limit_reached(self, counts: Counts) -> str | None:
        """Its key in the campaign file."""
        return (
            "max_time" if counts.time_left <= 0 else "max_configurations" if self.room(counts) <= 0 else None
        )

    def to_confirm(self, snapshot: S) -> Sequence[Configuration]:
        """The configurations to measure afresh before the end."""
        return ()

    def last_repeats(self, snapshot: S, assessment: Assessment) -> Sequence[Repeat]:
        """The repeats to make although nothing more will be drawn."""
        return ()

    def error(self, snapshot: S, assessment: Assessment) -> float | None:
        """The figure that must meet the target, if the goal has one. None while it is not known."""
        return None

    def verdict(self, snapshot: S, assessment: Assessment) -> State | None:
        """The state to end in, or None to go on."""
        counts, target, at_limit = snapshot.counts, self.settings.target, self.is_at_limit(snapshot)
        if counts.all_fail or ((snapshot.is_complete or at_limit) and counts.failed and not counts.measured):
            return State.FAILED
        if snapshot.is_complete:
            return State.EXHAUSTED
        if self.description.has_target and counts.measured >= MIN_ROWS:
            # Part of a design says little about the rest of it, let alone about the space.
            error = None if snapshot.has_design_left else self.error(snapshot, assessment)
            if error is not None and error <= target:
                return State.MET
            noise = assessment.noise
            if noise and noise.is_above(target) and (assessment.accuracy.error or 0) > target:
                return State.NOISY
        return State.BUDGET if at_limit else None

    def next_round(self, snapshot: S, assessment: Assessment) -> RoundPlan:
        sampling, measured = self.settings.sampling, snapshot.counts.measured
        if not sampling.is_active:  # a configuration for each option, as in the DECART paper
            return RoundPlan(max(self.settings.options, measured // 10 + 1), float(sampling.chooses))
        return self._first_round(snapshot) or RoundPlan(max(round_size(measured), measured // 4), 1.0)

    def forecast(self, snapshot: S, assessment: Assessment) -> int | None:
        """About how many more configurations it will take, or None if that is not known."""
        if self.description.has_target or self.limit == math.inf:
            return None
        return int(self.limit) - snapshot.counts.settled

    def repeats_left(self, snapshot: S, assessment: Assessment) -> int:
        """About how many more runs it will take, once every configuration is measured."""
        return 0

    def findings(self, snapshot: S) -> dict[str, Any]:
        """The status's fields `best`, `front` and `nearest`, as far as the goal has them."""
        return {}

    def notes(self, snapshot: S) -> list[str]:
        """On why the campaign has ended, where its state does not say that."""
        return []

    def _first_round(self, snapshot: S) -> RoundPlan | None:
        """While there are too few rows for a model to choose by."""
        if snapshot.counts.measured >= FIRST_ROUND:
            return None
        return RoundPlan(FIRST_ROUND - snapshot.counts.measured, float(self.settings.sampling.has_sequence))


def worst(errors: Iterable[float | None]) -> float | None:
    """Of one error for each metric. None if any is unknown."""
    found = list(errors)
    return None if None in found or not found else max(error or 0.0 for error in found)
