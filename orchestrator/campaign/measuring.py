"""The runs that one configuration gets, where they may be made, and what they add up to."""

import statistics
from dataclasses import dataclass, field

from inventory.campaigns.definition import Definition
from inventory.spaces.options import Configuration
from inventory.tables.measurements import Measurements
from learners.timings.repeats import Repeats
from learners.timings.scale import Scale, Timing
from orchestrator.campaign.hosts.roster import Roster
from orchestrator.records import Job, Result
from orchestrator.store.timings import timing_of

MAX_LOSSES = 3

_LEAST_CONFIRMATIONS = 5
_SHARE_OF_TARGET, _FINEST = 1 / 3, 0.002


@dataclass(frozen=True)
class Method:
    """How configurations are measured."""

    learned: list[str]
    repeats: Repeats
    warmups: int = 0

    @classmethod
    def of(cls, definition: Definition, confirming: bool = False) -> "Method":
        measure, learned = definition.settings.measure, definition.learned
        if isinstance(definition.system, Measurements):  # a table answers the same every time
            return cls(learned, Repeats(1, 1))
        least, most = measure.min_repeats, measure.max_repeats
        if measure.repeats != "auto":
            least = most = measure.repeats
        elif "max_repeats" in measure.model_fields_set:
            least = min(least, most)
        if confirming:
            return cls(learned, Repeats(count := max(least, _LEAST_CONFIRMATIONS), count))
        precision = measure.precision or max(_SHARE_OF_TARGET * definition.settings.stop.error, _FINEST)
        return cls(learned, Repeats(least, max(least, most), precision), measure.warmup)


@dataclass(eq=False, slots=True)
class Measuring:
    """A configuration whose runs have not all ended. They are made one after another."""

    id: int
    configuration: Configuration
    method: Method
    runs: list[Timing] = field(default_factory=list)
    purpose: str = "measure"  # or "confirm", "reference", or "remeasure" for one that has a value
    host: str | None = None  # where its next run must be
    is_begun: bool = False
    has_worked: bool = False
    failure: str | None = None
    _warmed: int = 0
    _lost_on: list[str] = field(default_factory=list)  # since it last worked
    _failed_on: dict[str, Result | None] = field(default_factory=dict)  # None once the host has been blamed

    def next_purpose(self, scale: Scale) -> str:
        if self._warmed < self.method.warmups:
            return "warmup"
        in_doubt = len(scale.values(self.method.learned[0], self.runs)) < len(self.runs)
        replaces = self.purpose == "measure" and in_doubt and len(self.runs) >= self.method.repeats.least
        return "remeasure" if replaces else self.purpose

    def job(self, number: int, purpose: str) -> Job:
        """After a loss it runs alone, so that a second loss can be no other's doing."""
        avoid = frozenset([*self._lost_on, *self._failed_on])
        return Job(number, dict(self.configuration), purpose, self.host, avoid, bool(self._lost_on))

    def add(self, result: Result, roster: Roster) -> None:
        """A lost run is made again.

        Any other failure is the configuration's own, unless another host passes it.
        """
        if result.status != "ok":
            self.cool()
        if result.status == "lost":
            self._lost_on.append(result.host)
            self.failure = "lost" if len(self._lost_on) >= MAX_LOSSES else None
        elif result.status != "ok":
            again = result.host in self._failed_on
            self._failed_on[result.host] = result
            self.failure = result.status if again or roster.settles(self._failed_on) else None
        else:
            self._worked(result, roster)

    def cool(self) -> None:
        """Its next run may be on any host, after new warm-ups."""
        self.host, self._warmed = None, 0

    def status(self, scale: Scale) -> str | None:
        """None while more runs are needed."""
        repeats = self.method.repeats
        if self.failure or len(self.runs) < repeats.least:
            return self.failure
        values = sorted((scale.values(metric, self.runs) for metric in self.method.learned), key=len)
        return "ok" if repeats.suffice(values) or len(self.runs) >= 3 * repeats.most else None

    def _worked(self, result: Result, roster: Roster) -> None:
        self.has_worked = True
        self._lost_on.clear()
        for host, failure in self._failed_on.items():
            if failure and host != result.host:
                roster.strike(failure)
                self._failed_on[host] = None
        if self._warmed < self.method.warmups:
            self._warmed += 1
            self.host = result.host if result.host in roster.states else None
        else:
            self.runs.append(timing_of(result))


def medians(runs: list[Timing], scale: Scale) -> dict[str, float]:
    if len(runs) == 1 and not scale.periods:
        return runs[0].metrics
    return {
        name: statistics.median(scale.values(name, runs) or scale.guesses(name, runs))
        for name in runs[0].metrics
    }
