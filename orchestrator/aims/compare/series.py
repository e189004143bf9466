"""The differences that a comparison's pairs give in one metric, of one benchmark if it is a suite's."""

import math
import statistics
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from perfcamp.learners.changes.differences import difference
from perfcamp.learners.changes.order import without_order_effect
from perfcamp.learners.changes.singles import Estimate, Pairs
from perfcamp.learners.direction import cost_sign
from perfcamp.orchestrator.aims.compare.scope import Scope
from perfcamp.orchestrator.changes import Change, Pair

_FAILING = 0.5  # the threshold for the share of runs that newly fail


class Known(NamedTuple):
    """A pair with its difference, which is positive where the new version is worse."""

    pair: Pair
    place: int  # in the pool
    value: float


class Series:
    """Takes the pairs that have ended, which come with their places in the pool.

    For the metric None, a pair's difference is 1 if only the new version failed, and -1 if only the old did.
    """

    def __init__(
        self, scope: Scope, metric: str | None, benchmark: str | None, ended: Sequence[tuple[Pair, int]]
    ) -> None:
        self.scope, self.metric, self.benchmark = scope, metric, benchmark
        self.pairs = [(pair.of_benchmark(benchmark), place) for pair, place in ended]
        self._worse = cost_sign(scope.goals[metric]) if metric else 1
        self.known = self._with_differences()

    @cached_property
    def by_place(self) -> dict[int, list[Known]]:
        found: dict[int, list[Known]] = {}
        for known in self.known:
            found.setdefault(known.place, []).append(known)
        return found

    @cached_property
    def sent(self) -> Counter[int]:
        """The pairs at each place, with those that give no difference."""
        return Counter(place for _, place in self.pairs)

    def threshold(self, is_worse: bool) -> float:
        return abs(math.log1p(self._sign(is_worse) * self.scope.threshold)) if self.metric else _FAILING

    def pairs_at(self, place: int) -> Pairs:
        """Runs are given as measured, since a whole run's correction would blur a benchmark's clusters."""
        own = self.by_place[place]
        sides = (side for pair, _, _ in own for side in (pair.old, pair.new) if side and side.timing)
        values = [side.timing.metrics[self.metric] for side in sides if self.metric and side.timing]
        logarithms = (
            [self._worse * math.log(value) for value in values]
            if len(values) == 2 * len(own) and min(values) > 0
            else []
        )
        return Pairs([row.value for row in own], tuple(logarithms[::2]), tuple(logarithms[1::2]))

    def as_change(self, mean: Estimate, is_worse: bool, pairs: Sequence[Known]) -> Change:
        """`mean` is of these pairs, and positive in that direction."""
        sign, value = self._sign(is_worse), self._sign(is_worse) * mean.value
        bounds = (mean.lower(0.975), mean.upper(0.975)) if math.isfinite(mean.error) else (mean.value,) * 2
        ends = (value, *sorted(sign * bound for bound in bounds))
        change, low, high = (
            math.expm1(min(end, 700)) if self.metric else min(max(end, -1.0), 1.0) for end in ends
        )
        old, new = self._typical(pairs, value) if self.metric else (None, None)
        return Change(change, low, high, mean.size, old=old, new=new)

    def _typical(self, pairs: Sequence[Known], logarithm: float) -> tuple[float, float]:
        """The old and the new value. Their ratio is the change, so that the three figures agree."""
        values = [
            (pair.old.metrics[self.metric], pair.new.metrics[self.metric])
            for pair, _, _ in pairs
            if self.metric and pair.old and pair.new
        ]
        if min(map(min, values)) <= 0:
            return statistics.median(old for old, _ in values), statistics.median(new for _, new in values)
        level = statistics.median((math.log(old) + math.log(new)) / 2 for old, new in values)
        old, new = (float(f"{math.exp(level + half):.12g}") for half in (-logarithm / 2, logarithm / 2))
        return old, new

    def _sign(self, is_worse: bool) -> int:
        """Of the change in the metric itself."""
        return self._worse if is_worse else -self._worse

    def _with_differences(self) -> list[Known]:
        """A pair that follows another of its configuration finds caches warm, so its order counts apart."""
        known, follows, last = [], [], None
        for pair, place in self.pairs:
            if (value := self._difference(pair)) is not None:
                known.append(Known(pair, place, value))
                follows.append(place == last)
            last = place
        if self.metric is None or self.scope.is_exact:
            return known
        values = np.array([value for _, _, value in known], dtype=float)
        orders = np.array([pair.is_new_first for pair, _, _ in known], dtype=bool)
        for groups in (follows, [(row.place, after) for row, after in zip(known, follows, strict=True)]):
            values = without_order_effect(values, orders, groups)
        return [
            Known(pair, place, value) for (pair, place, _), value in zip(known, values.tolist(), strict=True)
        ]

    def _difference(self, pair: Pair) -> float | None:
        old, new = pair.old, pair.new
        if old is None or new is None or old.is_lost or new.is_lost or (old.failure and new.failure):
            return None
        if self.metric is None:
            return float(bool(new.failure) - bool(old.failure))
        if old.failure or new.failure:
            return None
        return self._worse * difference(old.metrics[self.metric], new.metrics[self.metric])
