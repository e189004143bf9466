"""What each configuration's own pairs say of it, and which configurations need more pairs."""

import math
import statistics
from functools import cache, cached_property

import numpy as np

from perfcamp.learners.changes.differences import Mean, deviation
from perfcamp.learners.changes.singles import FEWEST_PAIRS, MOST_PAIRS, Estimate, SingleTest
from perfcamp.orchestrator.aims.compare.series import Series

_MOST_FAILED = 2  # pairs in which a run fails, beyond as many as have worked
_AFTER_A_REGRESSION = 12  # pairs of a configuration that does not look worse, once the verdict is known
_STANDS_OUT, _LEAST_ROWS = 3, 4  # deviations beyond the threshold, and the rows of a table that show those


class Singles:
    """Judges the configurations of one series. A row of a table has no repeats, and must stand out."""

    def __init__(self, series: Series, tests: int) -> None:
        """`tests` are all configurations, metrics and benchmarks that the comparison judges."""
        self._series, self._is_exact = series, series.scope.is_exact
        self._values = {place: [row.value for row in own] for place, own in series.by_place.items()}
        groups = () if self._is_exact else self._values.values()
        self._test = SingleTest.among(groups, series.threshold(True), tests)
        self.estimate, self.is_cleared = cache(self._estimate), cache(self._is_cleared)

    def _estimate(self, place: int) -> Estimate:
        """Until some configurations have been repeated, their spread stands for the noise."""
        if self._is_exact:
            return Mean(self._values[place][0], 0, 1)
        found = self._test.estimate(self._series.pairs_at(place))
        if found.size == 1 and found.error == math.inf and len(self._values) > 1:
            return Mean(found.value, self._spread, 1, len(self._values) - 1)
        return found

    @cached_property
    def worse(self) -> list[int]:
        return self._confirmed(True)

    @cached_property
    def better(self) -> list[int]:
        return self._confirmed(False)

    def _is_cleared(self, place: int) -> bool:
        if (values := self._values.get(place)) is None:
            return False
        threshold = self._series.threshold(True)
        return (
            values[0] < threshold if self._is_exact else self._test.is_cleared(self._series.pairs_at(place))
        )

    def looks_worse(self, place: int, beyond: float = 0) -> bool:
        return place in self._values and self.estimate(place).value >= beyond + self._series.threshold(True)

    def can_go_on(self, place: int) -> bool:
        """Whether another pair may decide what is still open."""
        known, sent = len(self._values.get(place, ())), self._series.sent[place]
        is_failing = sent - known >= known + _MOST_FAILED
        return not (self._is_exact or is_failing or sent >= MOST_PAIRS or place in self._decided)

    def needs_pairs(self, place: int, has_regressed: bool) -> bool:
        """Where every configuration is judged by itself."""
        if not self.can_go_on(place):
            return False
        if self.is_cleared(place):
            mean = self.estimate(place)
            return mean.size < FEWEST_PAIRS and mean.value + mean.error <= -self._series.threshold(False)
        return not has_regressed or self._series.sent[place] < _AFTER_A_REGRESSION or self.looks_worse(place)

    @property
    def noise(self) -> float:
        """Of one pair's difference, by the repeats."""
        return math.sqrt(
            statistics.fmean(
                [statistics.variance(own) for own in self._values.values() if len(own) > 1] or [0]
            )
        )

    @cached_property
    def _decided(self) -> set[int]:
        return {*self.worse, *self.better}

    @cached_property
    def _spread(self) -> float:
        return deviation(np.array([values[0] for values in self._values.values()]))

    def _confirmed(self, is_worse: bool) -> list[int]:
        sign, threshold = 1 if is_worse else -1, self._series.threshold(is_worse)
        if not self._is_exact:
            repeated = (place for place, own in self._values.items() if len(own) >= FEWEST_PAIRS)
            return [
                place for place in repeated if self._test.is_confirmed(self.estimate(place), sign, threshold)
            ]
        if not self._series.scope.is_census or len(self._series.sent) < self._series.scope.size:
            return []
        least = threshold + (_STANDS_OUT * self._spread if len(self._values) >= _LEAST_ROWS else 0)
        return [place for place, values in self._values.items() if sign * values[0] >= least]
