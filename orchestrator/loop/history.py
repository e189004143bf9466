"""What a campaign knows: the configurations that it has drawn, and their values."""

import statistics
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import islice

from perfcamp.inventory.spaces.options import Configuration
from perfcamp.inventory.spaces.space import Key, Space
from perfcamp.learners.timings.scale import Scale, Timing
from perfcamp.learners.timings.typical import RunNoise
from perfcamp.orchestrator.records import FIRST_FAILURES, NO_FAULT, Draw, Role, RunStatus

Rows = dict[Key, dict[str, float]]  # each configuration's metrics


class History:
    """The drawn configurations and their outcomes, in memory. It mirrors the store, and never writes to it.

    Of a long campaign it holds only the latest, as `archiving.py` decides. Its counts are of all.
    """

    def __init__(self, space: Space) -> None:
        self.space = space
        self.spreads_runs = False  # over time. A value is then the typical one of its runs, not their median.
        self.noises: dict[str, RunNoise] = {}  # by metric, if it spreads runs
        self.units: dict[str, float] = {}  # of the scale that the values are on. See `Prediction`.
        self.last_runs: dict[Key, int] = {}  # the count of `runs` after each configuration's latest
        self.doubted: set[Key] = set()  # whose first run was made again because it looked wrong
        self.rounds = self.runs = 0
        self.drawn: dict[Key, Draw] = {}  # in the order drawn, which does not depend on which run ended first
        # The numbers of a baseline that are not among their options' values, by its key and their places.
        self.foreign: dict[Key, list[int]] = {}
        self.values: Rows = {}
        self.timings: dict[Key, list[Timing]] = {}  # the runs that those values summarize
        self.reference_timings: dict[Key, list[Timing]] = {}
        self.failures: dict[Key, str] = {}  # with the status. Those that were cut short are among them.
        self.marked: dict[Key, list[Timing]] = {}  # the runs of those that failed by a value such as -1
        self.stops: dict[Key, Timing] = {}  # the `time` after which a configuration's run was stopped
        self.cut_short = 0
        self.ids: dict[Key, int] = {}  # in the store
        self.keys: dict[int, Key] = {}
        self.positions: dict[Key, int] = {}  # in `drawn`, from 1
        self.evicted: Mapping[str, int] = {}  # how many configurations only the store has, by status
        self.is_stored: Callable[[Configuration], bool] = lambda _: False

    def __contains__(self, key: Key) -> bool:
        """Whether it has ever been drawn."""
        return key in self.drawn or (bool(self.evicted) and self.is_stored(self.space.configuration(key)))

    @property
    def drawn_count(self) -> int:
        return len(self.drawn) + sum(self.evicted.values())

    @property
    def measured(self) -> int:
        return len(self.values) + self.evicted.get(RunStatus.OK, 0)

    @property
    def failed(self) -> int:
        return self.settled - self.measured - self.cut_short

    @property
    def settled(self) -> int:
        return len(self.values) + len(self.failures) + sum(self.evicted.values())

    @property
    def all_fail(self) -> bool:
        return not self.measured and self.failed >= FIRST_FAILURES

    def measurements(self) -> Rows:
        """In the order drawn."""
        return {key: self.values[key] for key in self.drawn if key in self.values}

    def unmeasurable(self, since: int = 0) -> list[Key]:
        """The configurations that failed through no fault of a host."""
        drawn = islice(self.drawn, since, None)
        return [key for key in drawn if self.failures.get(key, RunStatus.LOST) not in NO_FAULT]

    def lower_bounds(self, scale: Scale) -> dict[Key, float]:
        """The least `time` of each configuration that timed out or was cut short."""
        return {
            key: corrected("time", [self.stops[key]], scale)[0]
            for key in (self.drawn if self.stops else ())
            if key in self.stops and self.failures.get(key) in (RunStatus.TIMEOUT, RunStatus.CUT_SHORT)
        }

    def add(self, number: int, draw: Draw, round_: int) -> Key:
        key, self.rounds = self.space.key(draw.configuration), round_
        self.drawn[key], self.ids[key], self.keys[number] = draw, number, key
        self.positions[key] = len(self.drawn)
        if draw.role == Role.CHOSEN and self.space.numeric_options:
            pairs = enumerate(zip(self.space.options.values(), key, strict=True))
            if places := [
                place for place, (one, value) in pairs if value is not None and one.position(value) is None
            ]:
                self.foreign[key] = places
        return key

    def settle(self, key: Key, status: str, values: dict[str, float], runs: list[Timing]) -> None:
        """The configuration needs no more runs."""
        if self.marked.pop(key, None):
            del self.failures[key]
        if status == RunStatus.MARKED:
            self.marked[key] = runs
        if status == RunStatus.OK:
            self.values[key], self.timings[key] = values, runs
        else:
            self.failures[key] = status
            self.cut_short += status == RunStatus.CUT_SHORT
            self.values.pop(key, None)  # it may have worked until it was repeated
            self.timings.pop(key, None)

    def sum_up(self, key: Key) -> None:
        """Its value takes the place of its runs, and is not corrected any further."""
        if key in self.values:
            self.timings[key] = [Timing("", None, self.values[key])]

    def forget(self, key: Key) -> None:
        del self.drawn[key], self.keys[self.ids.pop(key)]
        self.doubted.discard(key)
        held = (
            self.positions,
            self.last_runs,
            self.foreign,
            self.values,
            self.timings,
            self.failures,
            self.marked,
            self.stops,
        )
        for one in held:
            one.pop(key, None)

    def reopen(self, key: Key) -> None:
        """A configuration that was cut short is to be measured after all."""
        del self.failures[key]
        self.cut_short -= 1

    def noise(self, metric: str) -> RunNoise:
        return self.noises.get(metric) or RunNoise()

    def summary(self, runs: Sequence[Timing], scale: Scale) -> dict[str, float]:
        """A configuration's value in each metric."""
        if len(runs) == 1 and not scale.periods:
            return runs[0].metrics
        return {
            name: (self.noise(name).typical if self.spreads_runs else statistics.median)(
                corrected(name, runs, scale)
            )
            for name in runs[0].metrics
        }

    def deviations(self, metric: str, keys: Iterable[Key], scale: Scale) -> list[float]:
        """The relative noise in each of these values."""
        noise = self.noise(metric)
        return [noise.deviation(corrected(metric, self.timings[key], scale)) for key in keys]

    def rescale(self, scale: Scale) -> Rows:
        """Puts all values on this scale. Returns those that changed, as they were before."""
        if self.spreads_runs:
            self._find_noises(scale)
        before = {}
        for key, runs in self.timings.items():
            if (values := self.summary(runs, scale)) != self.values[key]:
                before[key], self.values[key] = self.values[key], values
        return before

    def _find_noises(self, scale: Scale) -> None:
        """A run that was picked for looking wrong would overstate the noise, and is left out."""
        repeated = [
            runs
            for key, timings in self.timings.items()
            if len(runs := [*timings[key in self.doubted :], *self.reference_timings.get(key, ())]) > 1
        ]
        metrics = {name for runs in repeated for name in runs[0].metrics}
        self.noises = {name: RunNoise.of(scale.values(name, runs) for runs in repeated) for name in metrics}


def corrected(metric: str, runs: Sequence[Timing], scale: Scale) -> list[float]:
    """The runs on one scale. If all were made while their host's speed was changing, one best guess."""
    values = scale.values(metric, runs)
    return values if values or not runs else [statistics.median(scale.guesses(metric, runs))]
