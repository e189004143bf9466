"""What a search's goal decides from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from perfcamp.inventory.spaces.options import Configuration
from perfcamp.learners.direction import cost_sign
from perfcamp.orchestrator.aims.rounds.goal import GoalSettings
from perfcamp.orchestrator.aims.rounds.snapshot import Snapshot
from perfcamp.orchestrator.limits import Limits
from perfcamp.orchestrator.records import Entrant

if TYPE_CHECKING:
    from perfcamp.inventory.spaces.workloads import Workloads


@dataclass(frozen=True)
class SearchSettings(GoalSettings):
    """What the campaign file tells a search."""

    baseline: Configuration | None = None  # what a winner is compared with
    limits: Limits = field(default_factory=Limits)  # that a winner must keep
    repeats: int = 1  # the runs that the file asks for
    is_exact: bool = False  # a run gives the same every time
    workloads: "Workloads | None" = None  # that a winner must suit. Its configurations then name the first.

    @property
    def sign(self) -> int:
        """Turns the first metric into a cost."""
        return cost_sign(self.goals[self.metric])

    @property
    def turns(self) -> int:
        """Of a search's finals. A front has many more finalists."""
        return 1 if self.is_exact else max(self.repeats, 3 if len(self.goals) > 1 else 5)


class Contender(NamedTuple):
    """A configuration that a search has measured."""

    entrant: Entrant  # with the runs that the search has made of it
    # For each optimized metric, by its runs and the model together. Less is better, and 0.01 is about 1%.
    costs: Sequence[float]
    shortfall: float = 0.0  # how far it is from keeping the limits
    changes: int = 0  # options in which it differs from the baseline
    is_pending: bool = False  # a run of it is on its way, or cannot be had

    @property
    def configuration(self) -> Configuration:
        return self.entrant.configuration


@dataclass(frozen=True)
class SearchProgress:
    """What a search has found, and what its model expects of going on."""

    # The best first, and last those that break the limits, the nearest first.
    contenders: Sequence[Contender] = ()
    noise: float | None = None  # the relative deviation of a run. None unless the search chooses the repeats.
    repeated: int = 0  # the configurations that this is known from
    # The next three are found only for a search without a limit.
    chance_of_gain: float = 1.0  # that one of the most promising candidates gains the target's worth
    since_gain: int = 0  # configurations since one gained half of that
    can_reduce: bool = False  # fewer changes from the baseline may do as well as the leader
    bests: Mapping[str, Sequence[float]] = field(default_factory=dict)  # by metric, on each workload


@dataclass(frozen=True)
class SearchSnapshot(Snapshot):
    """A search between two rounds."""

    search: SearchProgress = field(default_factory=SearchProgress)
    confirmations: Sequence[Entrant] = ()  # one for each fresh run, in the order asked for
