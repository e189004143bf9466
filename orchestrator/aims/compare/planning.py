"""`perfcamp compare`: which pairs to make next.

A pair runs both versions on one host, and only their ratio counts, so drift and unequal hosts cancel.

Where every configuration is run, each gets pairs until a change by the threshold is ruled out or confirmed.
A sample has at least 60 uniform draws, and a draw that looks worse gets further pairs. A draw that stays
worse and lies in no region is judged by itself, once the search for a region is over.

A region is sought once the odds for some conjunction of conditions are 20 to 1. The planner then measures the
configurations on which the likely regions disagree most, until one region is left. That region gets fresh
pairs, which give its figure, so the search cannot flatter it.

Failures are narrowed down and confirmed in the same way. Failures at random count if a sign test shows more
of them in the new version.
"""

import math
import random
from collections.abc import Iterator
from itertools import takewhile

import numpy as np

from perfcamp.learners.changes.locating import RegionPosterior
from perfcamp.learners.changes.singles import FEWEST_PAIRS
from perfcamp.orchestrator.aims.compare.evidence import Evidence
from perfcamp.orchestrator.aims.compare.scope import Scope
from perfcamp.orchestrator.aims.compare.verdict import PairSummary
from perfcamp.orchestrator.changes import EVERYWHERE, Pair, Suspect

_ROUND, _SMALL_ROUND, _MOST_FRESH = 20, 3, 60  # pairs at a time
_MOST_MISMATCH = 0.02  # of a region that goes on to be confirmed
_MOST_LOCATING = 48  # pairs to locate one region


class PairPlanner:
    """Finds where two versions differ, or rules out that the new one is worse."""

    def __init__(self, scope: Scope, seed: int, most_configurations: int | None = None) -> None:
        self._limit = most_configurations or math.inf
        self.scope, self._pool, self._seed = scope, scope.conditions.pool, seed

    def wanted(self, summary: PairSummary, slots: int) -> list[Pair]:
        """Empty at the end. Gains are looked into only after the first draws, since a limit may come soon."""
        if summary.old_never_works:
            return []
        pairs = self.follow_up(summary, True, slots)
        if not pairs and summary.drawn >= self.scope.least_draws:
            pairs = self.follow_up(summary, False, slots)
        return pairs or self.draws_and_retests(summary, summary.is_located, slots)

    def within_limit(self, summary: PairSummary, pairs: list[Pair]) -> Iterator[Pair]:
        """Up to the first that is one configuration too many. To skip it would bias those after it."""
        places = {place for _, place in summary.ended}
        for pair in pairs:
            places.add(self.scope.conditions.place(pair.configuration))
            if len(places) > self._limit:
                return
            yield pair

    def follow_up(self, summary: PairSummary, is_worse: bool, slots: int) -> list[Pair]:
        """The pairs that confirm a suspect, or else those that narrow down a changed region."""
        for evidence in summary.evidence:
            for test in evidence.tests:
                is_own = test.suspect.benchmark == evidence.series.benchmark
                if is_own and test.suspect.is_worse == is_worse and not test.is_done:
                    return self.fresh(test.suspect, test.sent, max(_SMALL_ROUND, test.sent // 4, slots))
        for evidence in summary.evidence:
            if not (
                posterior := evidence.regression_posterior if is_worse else evidence.improvement_posterior
            ):
                continue
            if pairs := self._locating(summary, posterior, slots):
                return pairs
            suspect = evidence.suspect(posterior, is_worse)
            if suspect and suspect not in (test.suspect for test in evidence.tests):
                return self.fresh(suspect, 0, max(FEWEST_PAIRS, slots))
        return []

    def _locating(self, summary: PairSummary, posterior: RegionPosterior, slots: int) -> list[Pair]:
        """Empty once the likeliest region is sure enough, or more pairs would not tell."""
        since = takewhile(lambda pair: not pair.suspect, (pair for pair, _ in reversed(summary.ended)))
        if (
            posterior.expected_mismatch <= _MOST_MISMATCH
            or sum(pair.draw is None for pair in since) >= _MOST_LOCATING
        ):
            return []
        counts = np.bincount([place for _, place in summary.ended], minlength=self.scope.size)
        places = posterior.most_informative(
            min(max(_SMALL_ROUND, slots), _ROUND), counts < (1 if self.scope.is_exact else 3)
        )
        return [Pair(self._pool[place]) for place in places]

    def fresh(self, suspect: Suspect, start: int, count: int) -> list[Pair]:
        """Uniform draws from the region, whatever has been measured there."""
        places = np.flatnonzero(self.scope.conditions.inside(suspect.where)).tolist()
        random.Random(f"{self._seed}/{suspect.where}").shuffle(places)
        numbers = range(start, start + min(count, _MOST_FRESH))
        return [Pair(self._pool[places[number % len(places)]], suspect=suspect) for number in numbers]

    def draws_and_retests(self, summary: PairSummary, has_regressed: bool, slots: int) -> list[Pair]:
        """Retests of the draws that are not cleared, and new draws. After a regression, far fewer."""
        if any(
            region.where == EVERYWHERE and region.metric is None and region.change == 1
            for region in summary.regions
        ):
            return []  # the new version works nowhere
        scope = self.scope
        retests = {
            number: place
            for own in summary.evidence
            for number, place in own.to_retest(has_regressed).items()
        }
        missing: float = scope.least_draws - summary.drawn
        if not (scope.is_census or has_regressed):
            unsettled = [evidence for evidence in summary.evidence if not evidence.is_ruled_out]
            missing = max([missing, *map(_draws_missing, unsettled)])
            if unsettled and not retests:
                missing = max(missing, _SMALL_ROUND)
        if scope.is_exact:
            missing = min(missing, scope.size - summary.drawn)
        most = max(_ROUND, summary.drawn // (2 if scope.is_list else 8), slots)
        numbers = range(summary.drawn, summary.drawn + int(max(min(missing, most), 0)))
        draws = retests | {number: number % scope.size for number in numbers}
        if scope.is_census and not draws:  # a new seed has put the pool in another order
            lacking = set(range(scope.size)) - {
                place for pair, place in summary.ended if pair.draw is not None
            }
            draws = {place: place for place in lacking}
        # Single configurations of a sample come last, since a region that holds them would say more.
        if not draws or summary.has_sought_regions:
            if test := next((test for own in summary.evidence for test in own.borderline), None):
                return self.fresh(test.suspect, test.sent, max(_ROUND, slots))
            draws |= {number: place for own in summary.evidence for number, place in own.standing_out.items()}
        times = max(slots // len(draws), 1) if draws and scope.is_census and not scope.is_exact else 1
        return [Pair(self._pool[place], number) for number, place in draws.items()] * min(times, FEWEST_PAIRS)


def _draws_missing(evidence: Evidence) -> float:
    """If the draws that are being retested clear, as most do."""
    return evidence.draws_needed(len(evidence.persistent)) - len(evidence.draws)
