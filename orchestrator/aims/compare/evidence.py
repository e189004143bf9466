"""What a comparison's pairs say of one metric, or of failing: where it has changed, and what is ruled out."""

import math
import statistics
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from perfcamp.learners.changes.differences import Mean, deviation
from perfcamp.learners.changes.locating import RegionPosterior, evidence
from perfcamp.learners.changes.ruling_out import Clearing
from perfcamp.learners.changes.singles import BORDERLINE_PAIRS, FEWEST_PAIRS, MOST_PAIRS
from perfcamp.learners.errors import Floats
from perfcamp.learners.regions import Marks
from perfcamp.orchestrator.aims.compare.series import Known, Series
from perfcamp.orchestrator.aims.compare.singles import Singles
from perfcamp.orchestrator.changes import Suspect

_PRECISE_PAIRS = 32  # after which a confirmed region gets no more
_MOST_IF_BORDERLINE = 3 * MOST_PAIRS
_FAILING_PAIRS = 6  # in a row, before a single configuration counts as newly failing
_PAIRS_IF_FLAKY = 48  # of one whose new version has failed more often than its old, but not always
_LEAST_ODDS = math.log(20)  # of a change, from which its region is sought
_LEAST_SHARE = 0.2  # of a region that is looked for, over the share that is to be ruled out
_MOST_REFUTED, _MOST_SUSPECTS = 3, 8  # for each metric and direction
_MOST_FAILED_RETESTS = 3  # retests of a draw that say nothing, since a run failed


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
        is_clear = mean - margin >= self.threshold or self.excess.size >= BORDERLINE_PAIRS
        is_sure = mean >= self.threshold and mean - self.excess.margin(0.99) >= self.threshold / 2
        return self.excess.size >= FEWEST_PAIRS and is_clear and is_sure

    @property
    def is_done(self) -> bool:
        size, margin = self.excess.size, self.excess.margin()
        if self.is_confirmed:
            return size >= _PRECISE_PAIRS or margin <= max(self.threshold / 2, self.excess.value / 5)
        return self.sent >= MOST_PAIRS or (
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
    """Weighs the differences of one series."""

    def __init__(self, series: Series, tests: int) -> None:
        """`tests` is as for `Singles`."""
        self.series, self.metric, self.singles = series, series.metric, Singles(series, tests)
        self._scope, self._pairs, self._known = series.scope, series.pairs, series.known
        self._threshold = series.threshold
        self.tests: list[Test] = []
        self._levels = dict.fromkeys((True, False), np.zeros(self._scope.size))
        for suspect in dict.fromkeys(pair.suspect for pair, _ in series.pairs):
            if not suspect or suspect.metric != series.metric:
                continue
            # A suite's pairs measure every benchmark, so those of another's region may confirm it here too.
            test = self._test(suspect)
            if suspect.benchmark == series.benchmark or (series.benchmark and test.is_confirmed):
                self.tests.append(test)
                if test.is_confirmed:
                    self._levels[suspect.is_worse] = np.maximum(
                        self.levels(suspect.is_worse), test.inside * test.mean.value
                    )

    @cached_property
    def draws(self) -> list[Tested]:
        draws: dict[tuple[int, int], Tested] = {}
        for pair, place, value in self._known:
            if pair.draw is not None:
                draws.setdefault((pair.draw, place), Tested(pair.draw, place, [])).differences.append(value)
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
        levels, threshold = self.levels(True), self._threshold(True)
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
        centre = min(float(np.median(self._residuals)), self._threshold(True) / 2)
        threshold = self._threshold(True)
        return len(self.unexplained), int((self._residuals <= 2 * max(centre, 0) - threshold).sum())

    def alone(self, is_worse: bool) -> list[int]:
        """The configurations that have changed, and that no confirmed region accounts for."""
        if self.metric is None:
            return list(dict.fromkeys(test.place for test in self.unexplained)) if is_worse else []
        levels, places = self.levels(is_worse), self.singles.worse if is_worse else self.singles.better
        return [place for place in places if abs(self.singles.estimate(place).value) >= 2 * levels[place]]

    def to_retest(self, has_regressed: bool) -> dict[int, int]:
        """The places of the draws that need another pair, by their numbers."""
        scope, singles, levels = self._scope, self.singles, self.levels(True)
        if self.metric is None:
            return {test.number: test.place for test in (*self._undecided, *self._flaky)}
        if not scope.is_census:
            found = [] if has_regressed or self.is_ruled_out else self._undecided
            return {test.number: test.place for test in found}
        drawn = dict.fromkeys(place for pair, place in self._pairs if pair.draw is not None)
        return {
            place: place
            for place in drawn
            if singles.needs_pairs(place, has_regressed) and (not levels[place] or self._looks_alone(place))
        }

    @property
    def standing_out(self) -> dict[int, int]:
        """As `to_retest`, the draws of a sample that may be worse by themselves, in no region."""
        if self.metric is None or self._scope.is_census:
            return {}
        return {
            test.number: test.place
            for test in self.uncleared
            if (test in self.persistent or self._clearing.stands_out(test.differences))
            and self.singles.can_go_on(test.place)
            and self._looks_alone(test.place)
        }

    @property
    def borderline(self) -> list[Test]:
        """Regions that were left near the threshold and hold such a draw. More pairs may confirm them."""
        places = list(self.standing_out.values())
        return [
            test
            for test in self.tests
            if test.suspect.is_worse and not test.is_confirmed and test.sent < _MOST_IF_BORDERLINE
            if test.inside[places].any() and test.excess.upper(0.9995) >= test.threshold
        ]

    @property
    def open_singles(self) -> list[int]:
        """The configurations that look worse, and that more pairs would have decided on."""
        places = self.series.by_place if self._scope.is_census else (test.place for test in self.persistent)
        singles = self.singles
        return [
            place
            for place in (places if self.metric else ())
            if self._looks_alone(place)
            and place not in singles.worse
            and (self._scope.is_census or singles.can_go_on(place))
            if self._scope.is_list or not self._scope.is_exact
        ]

    @cached_property
    def is_each_cleared(self) -> bool:
        """Of the configurations that could be compared."""
        if not self._scope.is_census or len(self.series.sent) < self._scope.size:
            return False
        if self.metric is None:
            return not self.to_retest(False)
        return all(map(self.singles.is_cleared, self.series.by_place)) and not any(
            map(self.singles.can_go_on, self.series.sent.keys() - self.series.by_place.keys())
        )

    def _looks_alone(self, place: int) -> bool:
        return self.singles.looks_worse(place, 2 * self.levels(True)[place])

    @property
    def _undecided(self) -> list[Tested]:
        levels = self.levels(True)
        return [test for test in self.uncleared if test not in self.persistent and not levels[test.place]]

    @property
    def _flaky(self) -> list[Tested]:
        """A few configurations have too few pairs to show that the new version fails now and then."""
        draws = self.draws if self._scope.is_census and not self._scope.is_exact else []
        if sum(value for _, _, value in self._known) <= 0 or len(self._known) >= _PAIRS_IF_FLAKY:
            return []
        return [test for test in draws if sum(test.differences) > 0 and min(test.differences) < 1]

    def draws_needed(self, uncleared: int) -> float:
        return self._clearing.draws_needed(uncleared, self._scope.least_share) if self.draws else math.inf

    @property
    def is_ruled_out(self) -> bool:
        if self._scope.is_list or self.is_each_cleared:
            return self.is_each_cleared
        return self.is_ruled_out_anywhere or self._is_ruled_out_in_regions

    @property
    def is_ruled_out_anywhere(self) -> bool:
        """A regression, in any part of the space that has the share."""
        if self._has_every_row:
            worse = sum(test.differences[0] >= self._threshold(True) for test in self.draws)
            return worse < self._scope.share * len(self.draws)
        return len(self.draws) >= self.draws_needed(len(self.uncleared))

    @cached_property
    def _is_ruled_out_in_regions(self) -> bool:
        """The same, in any region of a few conditions. This weaker claim is for tables alone."""
        worse, better = self.scattered
        if self.metric is None or not self._scope.is_exact or not self.persistent or len(self.draws) < 2:
            return False
        if worse - better >= self._scope.share * len(self.draws) / (1 if self._has_every_row else 2):
            return False
        places, firsts = np.array([test.place for test in self.draws]), self._firsts
        noise = float(self._residuals.std())
        return self._scope.bounds.are_below(self._threshold(True), places, firsts, noise, self._has_every_row)

    def confirming(self, test: Test) -> list[Known]:
        """The region's fresh pairs. The first is the one whose difference is nearest to the region's."""
        own = [known for known in self._known if known.pair.suspect == test.suspect]
        sign = 1 if test.suspect.is_worse else -1
        return sorted(own, key=lambda known: abs(sign * known.value - test.mean.value))

    def suspect(self, posterior: RegionPosterior, is_worse: bool) -> Suspect | None:
        """Its likeliest region, unless that is a single configuration, which is judged by itself."""
        if self._scope.is_whole and posterior.inside[0].sum() == 1:
            return None
        where = self._scope.conditions.text(posterior.regions[0])
        return Suspect(where, self.metric, is_worse, self.series.benchmark)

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
        if self._scope.size == 1 or (self._scope.is_list and self.metric):
            return None
        if not self._known or len(refuted) >= _MOST_REFUTED or len(tests) >= _MOST_SUSPECTS:
            return None
        places, values, counts = (np.array(column) for column in zip(*self._by_configuration(), strict=True))
        # Within a confirmed region, only a part that has changed twice as much is named on its own.
        levels = self.levels(is_worse)[places]
        explained = np.max([2 * levels, *(test.inside[places] * test.mean.value for test in refuted)], axis=0)
        values = (values if is_worse else -values) - explained
        is_sure = np.isin(places, self.alone(is_worse) if not self._scope.is_exact else [])
        ratios = evidence(values, counts, deviation(self._residuals), self._threshold(is_worse), is_sure)
        # First as if nothing were known within confirmed regions, since another may overlap them.
        for some in (ratios * (levels == 0), ratios) if levels.any() else (ratios,):
            if np.maximum(some, 0).sum(axis=1).max() >= _LEAST_ODDS:
                posterior = RegionPosterior.find(
                    self._scope.conditions.meets, places, some, _LEAST_SHARE * self._scope.share
                )
                if posterior.log_odds >= _LEAST_ODDS:
                    return posterior
        return None

    def _test(self, suspect: Suspect) -> Test:
        sign, levels = 1 if suspect.is_worse else -1, self.levels(suspect.is_worse)
        own = [(place, sign * value) for pair, place, value in self._known if pair.suspect == suspect]
        return Test(
            suspect,
            self._scope.conditions.inside(suspect.where),
            Mean.of([value for _, value in own]),
            Mean.of([value - levels[place] for place, value in own]),
            self._threshold(suspect.is_worse),
            sum(pair.suspect == suspect for pair, _ in self._pairs),
        )

    def levels(self, is_worse: bool) -> Floats:
        """For each configuration of the pool, the change that confirmed regions account for."""
        return self._levels[is_worse]

    def _by_configuration(self) -> Iterator[tuple[int, float, int]]:
        for place, own in self.series.by_place.items():
            yield (
                place,
                statistics.median(known.value for known in own),
                1 if self._scope.is_exact else len(own),
            )

    @property
    def _has_every_row(self) -> bool:
        drawn = {place for pair, place in self._pairs if pair.draw is not None}
        return self._scope.is_exact and self._scope.is_whole and len(drawn) == self._scope.size

    @cached_property
    def noise(self) -> float:
        """Of one pair's difference."""
        return deviation(self._residuals) if len(self.draws) > 3 else self.singles.noise

    @cached_property
    def _firsts(self) -> Floats:
        return np.array([test.differences[0] for test in self.draws], dtype=float)

    @cached_property
    def _residuals(self) -> Floats:
        places = [test.place for test in self.draws]
        return self._firsts - (self.levels(True) - self.levels(False))[places]

    @cached_property
    def _clearing(self) -> Clearing:
        clearing = Clearing(self._threshold(True), self._residuals, self._scope.is_exact)
        return clearing if self.metric else replace(clearing, least_pairs=_FAILING_PAIRS)
