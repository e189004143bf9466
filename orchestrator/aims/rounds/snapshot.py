"""What a goal and the planner decide from: a campaign at one moment, as plain values."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import TYPE_CHECKING, NamedTuple

from perfcamp.inventory.spaces.options import Configuration
from perfcamp.orchestrator.records import FIRST_FAILURES

if TYPE_CHECKING:
    from perfcamp.learners.stopping.audit import Audit
    from perfcamp.learners.timings.floor import NoiseFloor


class Phase(Enum):
    """How near a campaign is to its end. It goes back to `MEASURING` if the last results call for more."""

    MEASURING = auto()
    DRAINING = auto()  # it may end, once the jobs that are out have come back
    CLOSING = auto()  # only the last reference runs and the confirmation are left


@dataclass(frozen=True)
class Counts:
    """The part of a snapshot that is cheap enough to take before every job."""

    measured: int = 0  # configurations, as are the next two
    failed: int = 0
    begun: int = 0  # that have had a job since the campaign was opened, and have no outcome yet
    out: int = 0  # jobs
    slots: int = 1
    time_left: float = math.inf
    phase: Phase = Phase.MEASURING
    cut_short: int = 0  # configurations

    @property
    def settled(self) -> int:
        return self.measured + self.failed + self.cut_short

    @property
    def all_fail(self) -> bool:
        return not self.measured and self.failed >= FIRST_FAILURES

    @property
    def awaits_results(self) -> bool:
        """Whether jobs are out, and there is time to wait for them."""
        return self.out > 0 and self.time_left > 0


@dataclass(frozen=True)
class Accuracy:
    """How good the model is. These are fields of the status, and single figures are of the worst metric."""

    errors: dict[str, float | None] = field(default_factory=dict)
    error: float | None = None
    bounds: dict[str, float | None] = field(default_factory=dict)
    error_bound: float | None = None
    audited: int = 0
    noise: float | None = None
    failing: list[str] = field(default_factory=list)
    failing_share: float = 0.0


class Repeatable(NamedTuple):
    """A measured configuration, with what decides whether it gets another run."""

    configuration: Configuration
    runs: int  # with one that is on its way
    age: int  # the runs of others since its latest
    cost: float = 1.0  # of a run, over the average
    is_pending: bool = False  # a run of it is on its way, or cannot be had
    is_split: bool = False  # its two runs are so far apart that one must be an outlier
    is_surprise: bool = False  # the model, trained without it, expects a very different value
    is_leader: bool = False  # it is among the best few


@dataclass(frozen=True)
class RunsSoFar:
    """What a goal needs to choose repeats by."""

    configurations: Sequence[Repeatable]  # in the order drawn
    noises: Sequence[float]  # the mean relative error of a single run, for each metric
    repeated: int  # the configurations that this is known from
    audited: Sequence[int] = ()  # for each error of the audits, its place in `configurations`
    draw_cost: float = 1.0  # of a new configuration with its build, over the average run


@dataclass(frozen=True)
class Assessment:
    """What fitting and testing the model has shown."""

    accuracy: Accuracy = field(default_factory=Accuracy)
    noise: "NoiseFloor | None" = None
    validation_error: float | None = None  # None unless it is of the present rows, and enough are new
    # One for each metric. Unlike `accuracy`, they also count results that overtook a job that is still out.
    audits: "Sequence[Audit]" = ()
    rows: int = 0  # that the audited model was fitted to
    runs: RunsSoFar | None = None  # None unless the goal chooses the repeats


@dataclass(frozen=True)
class Snapshot:
    """A campaign between two rounds."""

    counts: Counts = field(default_factory=Counts)
    space_size: float = math.inf
    is_exhausted: bool = False  # nothing is left to draw
    has_unsettled: bool = False  # a configuration that was drawn has no outcome yet
    is_queued: bool = False  # something has been drawn, and waits to be sent
    has_design_left: bool = False  # a fixed design is not all drawn yet
    is_reference_due: bool = False  # before the end, since some host has not been compared with the others
    is_before_first_error: bool = False  # no error is known, and no round was drawn ahead for so many slots
    last_forecast: float | None = None  # infinite if the target was not in sight
    assessment: Assessment | None = None  # None until the planner asks for it

    @property
    def is_all_measured(self) -> bool:
        """Whether every configuration that can work has been measured."""
        return self.is_exhausted and not self.has_unsettled

    @property
    def is_complete(self) -> bool:
        """Whether not even a repeat is left to wait for."""
        return self.is_exhausted and not (self.is_queued or self.counts.out)
