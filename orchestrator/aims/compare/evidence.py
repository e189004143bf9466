"""What a comparison's pairs say of one metric, or of failing: where it has changed, and what is ruled out."""

import math
import statistics
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np

from perfcamp.learners.changes.conditions import Conditions
from perfcamp.learners.changes.differences import Mean, deviation, difference
from perfcamp.learners.changes.locating import RegionPosterior, evidence
from perfcamp.learners.changes.ruling_out import Clearing, RegionBounds
from perfcamp.learners.direction import cost_sign
from perfcamp.learners.errors import Floats
from perfcamp.learners.regions import Marks
from perfcamp.orchestrator.changes import Change, Pair, Suspect

FEWEST_PAIRS, _BORDERLINE_PAIRS, _PRECISE_PAIRS, _MOST_PAIRS = 8, 24, 32, 96  # that confirm a region

# Draws that are made in any case. They miss a region of a twentieth of the space once in twenty times.
_LEAST_DRAWS, _DRAWS_OF_A_FEW = 60, 12
_FAILING = 0.5  # the threshold for the share of runs that newly fail
_FAILING_PAIRS = 6  # in a row, before a single configuration counts as newly failing
_LEAST_ODDS = math.log(20)  # of a change, from which its region is sought
_LEAST_SHARE = 0.2  # of a region that is looked for, over the share that is to be ruled out
_MOST_REFUTED, _MOST_SUSPECTS = 3, 8  # for each metric and direction
_MOST_FAILED_RETESTS = 3  # retests of a draw that say nothing, since a run failed


@dataclass(frozen=True)
class Scope:
    """What a comparison is about."""

    conditions: Conditions  # on the pool that stands for the space
    goals: Mapping[str, str]  # by metric
    threshold: float
    share: float
    is_whole: bool = False  # the pool is the whole space
    is_exact: bool = False  # a repeat would give the same values

    @property
    def size(self) -> int:
        return len(self.conditions.pool)

    @property
    def least_draws(self) -> int:
        return min(_LEAST_DRAWS, self.size if self.is_exact else max(3 * self.size, _DRAWS_OF_A_FEW))

    @cached_property
    def least_share(self) -> float:
        """In a small space, a region of the share holds a whole number of configurations."""
        return math.ceil(self.share * self.size - 1e-9) / self.size if self.is_whole else self.share

    @cached_property
    def bounds(self) -> RegionBounds:
        # A pool shows a region's share only to about two standard errors.
        slack = 0 if self.is_whole else 2 * math.sqrt(self.share / self.size)
        return RegionBounds(self.conditions.meets, self.share - slack - 1e-9)


class Test(NamedTuple):
    """A suspected region, and its fresh pairs. Differences are positive in the suspected direction."""

    suspect: Suspect
    inside: Marks
    mean: Mean
    excess: Mean  # over the regions that were confirmed before it
    threshold: float
    sent: int  # pairs, with those in which a run failed

    @property
    def is_confirmed(self) -> bool:
        mean, margin = self.excess.value, self.excess.margin()
        is_clear = mean - margin >= self.threshold or self.excess.size >= _BORDERLINE_PAIRS
        is_sure = mean >= self.threshold and mean - self.excess.margin(0.99) >= self.threshold / 2
        return self.excess.size >= FEWEST_PAIRS and is_clear and is_sure

    @property
    def is_done(self) -> bool:
        size, margin = self.excess.size, self.excess.margin()
        if self.is_confirmed:
            return size >= _PRECISE_PAIRS or margin <= max(self.threshold / 2, self.excess.value / 5)
        return self.sent >= _MOST_PAIRS or (
            size >= FEWEST_PAIRS and self.excess.value + margin < self.threshold
        )


class Tested(NamedTuple):
    """A uniform draw with its differences, which are positive where the new version is worse."""

    number: int
    place: int  # in the pool
    differences: list[float]

    @property
    def retests(self) -> list[float]:
        """Its first pair is why it was retested, and so overstates it. A table has no other."""
        return self.differences[1:] or self.differences


class Evidence:
    """Weighs the pairs that have ended, which come with their places in the pool.

    For the metric None, a pair's difference is 1 if only the new version failed, and -1 if only the old did.
    """

    def __init__(self, scope: Scope, metric: str | None, pairs: Sequence[tuple[Pair, int]]) -> None:
        self._scope, self.metric, self._pairs = scope, metric, pairs
        self._worse = cost_sign(scope.goals[metric]) if metric else 1
        found = ((pair, place, self._difference(pair)) for pair, place in pairs)
        self._known = [(pair, place, value) for pair, place, value in found if value is not None]
        self.tests: list[Test] = []
        for suspect in dict.fromkeys(pair.suspect for pair, _ in pairs):
            if suspect and suspect.metric == metric:
                self.tests.append(self._test(suspect))

    @cached_property
    def draws(self) -> list[Tested]:
        draws: dict[int, Tested] = {}
        for pair, place, value in self._known:
            if pair.draw is not None:
                draws.setdefault(pair.draw, Tested(pair.draw, place, [])).differences.append(value)
        return list(draws.values())

    @cached_property
    def uncleared(self) -> list[Tested]:
        return [test for test in self.draws if not self._clearing.is_cleared(test.differences)]

    @cached_property
    def persistent(self) -> list[Tested]:
        """The uncleared draws that get no more retests."""
        sent = np.bincount([pair.draw for pair, _ in self._pairs if pair.draw is not None] or [0])
        return [
            test
            for test in self.uncleared
            if self._clearing.persists(test.differences)
            or sent[test.number] - len(test.differences) >= _MOST_FAILED_RETESTS
        ]

    @cached_property
    def unexplained(self) -> list[Tested]:
        """The draws whose retests are worse by the threshold, and that lie in no confirmed region."""
        levels, threshold = self._levels(True), self._threshold(True)
        least = 1 if self._scope.is_exact else self._clearing.least_pairs
        typical = statistics.median if self.metric else min
        return [
            test
            for test in self.persistent
            if not levels[test.place]
            and len(test.differences) >= least
            and typical(test.retests) >= threshold
        ]

    @cached_property
    def scattered(self) -> tuple[int, int]:
        """How many draws are worse for no known reason, and how many a table's own noise may account for.

        That noise cannot be retested, but it makes as many rows better as worse.
        """
        if not self._scope.is_exact or not self.draws:
            return len(self.unexplained), 0
        centre, threshold = (
            min(float(np.median(self._residuals)), self._threshold(True) / 2),
            self._threshold(True),
        )
        return len(self.unexplained), int((self._residuals <= 2 * max(centre, 0) - threshold).sum())

    @property
    def to_retest(self) -> list[Tested]:
        levels = self._levels(True)
        return [test for test in self.uncleared if test not in self.persistent and not levels[test.place]]

    def draws_needed(self, uncleared: int) -> float:
        return self._clearing.draws_needed(uncleared, self._scope.least_share) if self.draws else math.inf

    @property
    def is_ruled_out(self) -> bool:
        return self.is_ruled_out_anywhere or self._is_ruled_out_in_regions

    @property
    def is_ruled_out_anywhere(self) -> bool:
        """A regression, in any part of the space that has the share."""
        if self._is_census:
            worse = sum(test.differences[0] >= self._threshold(True) for test in self.draws)
            return worse < self._scope.share * len(self.draws)
        return len(self.draws) >= self.draws_needed(len(self.uncleared))

    @cached_property
    def _is_ruled_out_in_regions(self) -> bool:
        """The same, in any region of a few conditions. This weaker claim is for tables alone."""
        worse, better = self.scattered
        if self.metric is None or not self._scope.is_exact or not self.persistent or len(self.draws) < 2:
            return False
        if worse - better >= self._scope.share * len(self.draws) / (1 if self._is_census else 2):
            return False
        places, firsts = np.array([test.place for test in self.draws]), self._firsts
        noise = float(self._residuals.std())
        return self._scope.bounds.are_below(self._threshold(True), places, firsts, noise, self._is_census)

    def overall(self) -> Change | None:
        return self.as_change(Mean.of(self._firsts), True) if len(self.draws) > 1 else None

    def as_change(self, mean: Mean, is_worse: bool) -> Change:
        value, margin = self._sign(is_worse) * mean.value, mean.margin() if mean.size > 1 else 0
        ends = np.array([value, value - margin, value + margin])
        change, low, high = (
            np.expm1(np.minimum(ends, 700)) if self.metric else np.clip(ends, -1, 1)
        ).tolist()
        return Change(change, low, high, mean.size)

    def example(self, test: Test) -> Pair:
        """The confirming pair whose difference is nearest to the region's."""
        own = [(pair, value) for pair, _, value in self._known if pair.suspect == test.suspect]
        sign = 1 if test.suspect.is_worse else -1
        return min(own, key=lambda trial: abs(sign * trial[1] - test.mean.value))[0]

    @cached_property
    def regression_posterior(self) -> RegionPosterior | None:
        return self._posterior(True)

    @cached_property
    def improvement_posterior(self) -> RegionPosterior | None:
        return self._posterior(False)

    def _posterior(self, is_worse: bool) -> RegionPosterior | None:
        """The regions that may have changed in this direction, beyond what the tests so far explain."""
        tests = [test for test in self.tests if test.suspect.is_worse == is_worse]
        refuted = [test for test in tests if not test.is_confirmed]
        if not self._known or len(refuted) >= _MOST_REFUTED or len(tests) >= _MOST_SUSPECTS:
            return None
        places, values, counts = (np.array(column) for column in zip(*self._by_configuration(), strict=True))
        # Within a confirmed region, only a part that has changed twice as much is named on its own.
        levels = self._levels(is_worse)[places]
        explained = np.max([2 * levels, *(test.inside[places] * test.mean.value for test in refuted)], axis=0)
        values = (values if is_worse else -values) - explained
        ratios = evidence(values, counts, deviation(self._residuals), self._threshold(is_worse))
        # First as if nothing were known within confirmed regions, since another may overlap them.
        for some in (ratios * (levels == 0), ratios) if levels.any() else (ratios,):
            if np.maximum(some, 0).sum(axis=1).max() >= _LEAST_ODDS:
                posterior = RegionPosterior.find(
                    self._scope.conditions.meets, places, some, _LEAST_SHARE * self._scope.share
                )
                if posterior.log_odds >= _LEAST_ODDS:
                    return posterior
        return None

    def _difference(self, pair: Pair) -> float | None:
        old, new = pair.old, pair.new
        if old is None or new is None or old.is_lost or new.is_lost or (old.failure and new.failure):
            return None
        if self.metric is None:
            return float(bool(new.failure) - bool(old.failure))
        if old.failure or new.failure:
            return None
        return self._worse * difference(old.metrics[self.metric], new.metrics[self.metric])

    def _sign(self, is_worse: bool) -> int:
        """Of the change in the metric itself."""
        return self._worse if is_worse else -self._worse

    def _threshold(self, is_worse: bool) -> float:
        return abs(math.log1p(self._sign(is_worse) * self._scope.threshold)) if self.metric else _FAILING

    def _test(self, suspect: Suspect) -> Test:
        sign, levels = 1 if suspect.is_worse else -1, self._levels(suspect.is_worse)
        own = [(place, sign * value) for pair, place, value in self._known if pair.suspect == suspect]
        return Test(
            suspect,
            self._scope.conditions.inside(suspect.where),
            Mean.of([value for _, value in own]),
            Mean.of([value - levels[place] for place, value in own]),
            self._threshold(suspect.is_worse),
            sum(pair.suspect == suspect for pair, _ in self._pairs),
        )

    def _levels(self, is_worse: bool) -> Floats:
        """For each configuration of the pool, the change that confirmed regions account for."""
        own = (test for test in self.tests if test.suspect.is_worse == is_worse and test.is_confirmed)
        return reduce(np.maximum, (test.inside * test.mean.value for test in own), np.zeros(self._scope.size))

    def _by_configuration(self) -> Iterator[tuple[int, float, int]]:
        values: dict[int, list[float]] = {}
        for _, place, value in self._known:
            values.setdefault(place, []).append(value)
        for place, own in values.items():
            yield place, statistics.median(own), 1 if self._scope.is_exact else len(own)

    @property
    def _is_census(self) -> bool:
        drawn = {place for pair, place in self._pairs if pair.draw is not None}
        return self._scope.is_exact and self._scope.is_whole and len(drawn) == self._scope.size

    @cached_property
    def _firsts(self) -> Floats:
        return np.array([test.differences[0] for test in self.draws], dtype=float)

    @cached_property
    def _residuals(self) -> Floats:
        places = [test.place for test in self.draws]
        return self._firsts - (self._levels(True) - self._levels(False))[places]

    @cached_property
    def _clearing(self) -> Clearing:
        clearing = Clearing(self._threshold(True), self._residuals, self._scope.is_exact)
        return clearing if self.metric else replace(clearing, least_pairs=_FAILING_PAIRS)
