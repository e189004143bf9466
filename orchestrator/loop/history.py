"""What a campaign knows: the configurations that it has drawn, and their values."""

from collections.abc import Callable, Mapping
from itertools import islice

from perfcamp.inventory.metrics import WALL_TIME
from perfcamp.inventory.spaces.options import Configuration
from perfcamp.inventory.spaces.space import Key, Space
from perfcamp.learners.timings.scale import Timing
from perfcamp.orchestrator.records import FIRST_FAILURES, NO_FAULT, Draw, Role, RunStatus
from perfcamp.orchestrator.run_table import RunTable

Rows = dict[Key, dict[str, float]]  # each configuration's metrics


class History(RunTable[Key]):
    """The drawn configurations and their outcomes, in memory. It mirrors the store, and never writes to it.

    Of a long campaign it holds only the latest, as `archiving.py` decides. Its counts are of all.
    """

    def __init__(self, space: Space) -> None:
        super().__init__()
        self.space = space
        self.last_runs: dict[Key, int] = {}  # the count of `runs` after each configuration's latest
        self.rounds = self.runs = 0
        self.drawn: dict[Key, Draw] = {}  # in the order drawn, which does not depend on which run ended first
        # The numbers of a baseline that are not among their options' values, by its key and their places.
        self.foreign: dict[Key, list[int]] = {}
        self.values: Rows = {}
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

    def lower_bounds(self) -> dict[Key, float]:
        """The least `time` of each configuration that timed out or was cut short."""
        return {
            key: self.estimator.corrected(WALL_TIME.name, [self.stops[key]])[0]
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
                place for place, (cost, value) in pairs if value is not None and cost.position(value) is None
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
            if status == RunStatus.CUT_SHORT:
                self.cut_short += 1
            self.values.pop(key, None)  # it may have worked until it was repeated
            self.timings.pop(key, None)

    def sum_up(self, key: Key) -> None:
        """Its value takes the place of its runs, and is not corrected any further."""
        if key in self.values:
            self.timings[key] = [Timing("", self.values[key])]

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
        for table in held:
            table.pop(key, None)

    def reopen(self, key: Key) -> None:
        """A configuration that was cut short is to be measured after all."""
        del self.failures[key]
        self.cut_short -= 1

    def estimate_anew(self) -> Rows:
        """By the latest scale and noise. Returns the values that changed, as they were before."""
        if self.estimator.is_spread:  # otherwise no value depends on the noise, and no repeat is chosen by it
            self.estimator = self.with_noise()
        before = {}
        for key, runs in self.timings.items():
            if (values := self.estimator.values(runs)) != self.values[key]:
                before[key], self.values[key] = self.values[key], values
        return before
