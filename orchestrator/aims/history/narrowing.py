"""Bisecting a stretch for the commit at which a suspect has changed, through noise and broken commits."""

import math
import statistics
from itertools import islice
from typing import NamedTuple

from perfcamp.orchestrator.aims.compare.evidence import Evidence
from perfcamp.orchestrator.aims.compare.series import Series
from perfcamp.orchestrator.aims.history.stretches import Interval, Stretch
from perfcamp.orchestrator.aims.history.survey import FIRST_DRAWS, Survey
from perfcamp.orchestrator.changes import Pair, PairRole, Side, Suspect

_LEAST_PAIRS, _LEAST_ROWS, _MOST_PAIRS = 3, 8, 24  # of each half. A table's rows have noise of their own.
_MOST_FAILED = 2  # pairs, after which a version that fails on the suspect is passed over
_NEAR = 0.8  # of the threshold, from which a change is followed
_PER_DEVIATION = 1.48  # standard deviations of a normal sample, for each median absolute one
_PART = 0.2  # of a change, from which a half has a part in it


class Narrowed(NamedTuple):
    """The pairs that a search waits for, or what it has found."""

    wanted: list[Pair]
    steps: list[Interval]  # with nothing in between that works
    slopes: list[Interval]  # whose part of the change is too small to follow

    def __or__(self, other: "Narrowed") -> "Narrowed":
        return Narrowed(self.wanted + other.wanted, self.steps + other.steps, self.slopes + other.slopes)


class _Level(NamedTuple):
    """The typical difference of some probes, which is positive in the suspected direction."""

    value: float
    error: float
    size: float
    sent: int


class Narrowing:
    """Its state is the probes that are stored, so it is made anew in each round."""

    def __init__(self, survey: Survey, stretch: Stretch, evidence: Evidence, suspect: Suspect) -> None:
        self._survey, self._stretch, self._suspect = survey, stretch, suspect
        self._noise = evidence.noise if suspect.metric else 0
        self._threshold = evidence.series.threshold(suspect.is_worse)
        self._least = _LEAST_ROWS if stretch.summary.scope.is_exact else _LEAST_PAIRS

    def if_real(self) -> Narrowed:
        """As `search`, once fresh pairs of the stretch's ends bear the suspicion out. They need no build."""
        level, near = self._level(self._stretch.ends), _NEAR * self._threshold
        if level.size >= self._least and level.value >= max(near, 3 * level.error):
            return self.search(self._stretch.ends)
        is_refuted = level.sent >= _MOST_PAIRS or (
            level.size >= self._least - 1 and level.value + level.error < near
        )
        is_failing = level.sent - level.size >= level.size + _MOST_FAILED
        return Narrowed(
            [] if is_refuted or is_failing else self._probes([self._stretch.ends], level.sent), [], []
        )

    def search(self, ends: Interval) -> Narrowed:
        passed: set[int] = set()
        while (middle := self._middle(ends, passed)) is not None:
            halves = [Interval(ends.old, middle), Interval(middle, ends.new)]
            levels = list(map(self._level, halves))
            size, sent = min(level.size for level in levels), max(level.sent for level in levels)
            is_failing = sent - size >= size + _MOST_FAILED
            if sent >= _MOST_FAILED and (controls := self._controls(middle, ends)):
                return Narrowed(controls, [], [])
            if is_failing or not self._allows(middle):
                passed.add(middle)
            elif (parts := self._parts(levels, sent)) is None:
                return Narrowed(self._probes(halves, sent), [], [])
            else:
                found = Narrowed([], [], [])
                for half, level in ((halves[place], levels[place]) for place in parts):
                    is_large = level.value >= _NEAR * self._threshold
                    found |= self.search(half) if is_large else Narrowed([], [], [half])
                return found
        return Narrowed([], [ends], []) if self._survey.is_narrow(ends) else Narrowed([], [], [ends])

    def _parts(self, levels: list[_Level], sent: int) -> list[int] | None:
        """The halves that have a part in the change, or None while that is not known."""
        small, large = sorted(levels)
        total, error = small.value + large.value, max(level.error for level in levels)
        if min(level.size for level in levels) < self._least and sent < _MOST_PAIRS:
            return None
        if small.value + 2 * error < total / 3 and large.value - error >= self._threshold:
            return [levels.index(large)]
        if error > max(self._threshold / 4, total / 10) and sent < _MOST_PAIRS:
            return None
        return [place for place, level in enumerate(levels) if level.value >= _PART * total > 0]

    def _middle(self, ends: Interval, passed: set[int]) -> int | None:
        """One that has been probed stays the middle."""
        survey = self._survey
        for position in range(ends.old + 1, ends.new):
            if survey.line.name(position) in survey.measured and not (
                position in passed or survey.is_broken(position)
            ):
                halves = Interval(ends.old, position), Interval(position, ends.new)
                if all(self._own(half) or self._are_alike(half) for half in halves):
                    return position
        return survey.middle(ends, passed)

    def _controls(self, middle: int, ends: Interval) -> list[Pair]:
        """Pairs that show whether a version that never worked is broken, or fails only on the suspect."""
        survey, half = self._survey, Interval(ends.old, middle)
        versions = survey.line.name(ends.old), survey.line.name(middle)
        if versions[1] in survey.working or any(
            not pair.suspect for pair in survey.pairs(half, PairRole.PROBE)
        ):
            return []
        allowed = (
            good
            for good in survey.good.values()
            if all(survey.lineage.allows(good, name) for name in versions)
        )
        return [Pair(good, versions=versions, role=PairRole.PROBE) for good in islice(allowed, FIRST_DRAWS)]

    def _allows(self, position: int) -> bool:
        name, first = self._survey.line.name(position), self._stretch.planner.fresh(self._suspect, 0, 1)[0]
        return self._survey.lineage.allows(first.configuration, name)

    def _probes(self, intervals: list[Interval], sent: int) -> list[Pair]:
        """Those of one configuration share the run of the middle."""
        name, count = self._survey.line.name, max(self._least - sent, sent // 2, 1)
        return [
            pair._replace(versions=(name(ends.old), name(ends.new)), role=PairRole.PROBE)
            for pair in self._stretch.planner.fresh(self._suspect, sent, min(count, _MOST_PAIRS - sent))
            for ends in intervals
            if not self._are_alike(ends)
        ]

    def _are_alike(self, ends: Interval) -> bool:
        """As after a revert."""
        return self._survey.line.name(ends.old) == self._survey.line.name(ends.new)

    def _own(self, ends: Interval) -> list[Pair]:
        return [
            pair
            for pair in self._survey.pairs(ends, PairRole.PROBE)
            if pair.suspect == self._suspect and pair.old
        ]

    def _level(self, ends: Interval) -> _Level:
        if self._are_alike(ends):
            return _Level(0, 0, math.inf, 0)
        suspect, pairs = self._suspect, self._survey.corrected(self._own(ends))
        series = Series(
            self._stretch.summary.scope, suspect.metric, suspect.benchmark, [(pair, 0) for pair in pairs]
        )
        values = [known.value if suspect.is_worse else -known.value for known in series.known]
        if suspect.metric is None:  # to fail on both sides is no change
            values += [0.0 for pair, _ in series.pairs if _fails(pair.old) and _fails(pair.new)]
        if not values:
            return _Level(0, math.inf, 0, len(pairs))
        middle = statistics.median(values)
        spread = max(self._noise, _PER_DEVIATION * statistics.median(abs(value - middle) for value in values))
        kept = [min(max(value, middle - 2 * spread), middle + 2 * spread) for value in values]
        return _Level(statistics.fmean(kept), spread / math.sqrt(len(values)), len(values), len(pairs))


def _fails(side: Side | None) -> bool:
    return bool(side and side.failure and not side.is_lost)
