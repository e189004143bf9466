"""`perfcamp compare`. docs/compare.md has the method."""

import math
import operator
import random
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import takewhile

import numpy as np
from scipy.stats import binomtest

from learners.changes.conditions import pinned
from learners.changes.differences import Mean
from learners.changes.ruling_out import CONDITIONS
from orchestrator.changes import EVERYWHERE, Findings, Pair, Region, Suspect
from orchestrator.goals.evidence import FEWEST_PAIRS, Evidence, Scope, Test
from orchestrator.goals.goal import Goal, GoalSettings
from orchestrator.records import State

# Draws that are made in any case. They miss a region of a twentieth of the space once in twenty times.
_LEAST_DRAWS, _DRAWS_OF_A_FEW = 60, 12
_ROUND, _SMALL_ROUND = 20, 3  # pairs
_MOST_DOUBT = 0.02  # of a region that goes on to be confirmed
_MOST_LOCATING = 48  # pairs for one lead
_MOST_ALONE = 5  # single configurations that are listed
_SIGN_CHANCE = 0.002


class CompareGoal(Goal):
    """Finds where two versions differ, or rules out that the new one is worse."""

    learns = False

    def __init__(self, settings: GoalSettings, scope: Scope, seed: int) -> None:
        super().__init__(settings)
        self.scope, self._seed = scope, seed

    def assess(self, pairs: Sequence[Pair]) -> "Standing":
        """`pairs` are all that were planned, in that order."""
        return Standing(self.scope, pairs, self._seed, self.limit)


class Standing:
    """Where a comparison stands: its findings, its verdict if it ended now, and the pairs to make next."""

    def __init__(self, scope: Scope, pairs: Sequence[Pair], seed: int, most_configurations: float) -> None:
        self._scope, self._seed, self._most_configurations = scope, seed, most_configurations
        self._pool = scope.conditions.pool
        self._ended = [(pair, scope.conditions.place(pair.configuration)) for pair in pairs if pair.old]
        self._failing = Evidence(scope, None, self._ended)
        self._metrics = [Evidence(scope, metric, self._ended) for metric in scope.goals]
        self._all = [self._failing, *self._metrics]
        self._drawn = max((pair.draw + 1 for pair in pairs if pair.draw is not None), default=0)

    def wanted(self, slots: int) -> list[Pair]:
        """Empty at the end. Gains are looked into only after the first draws, since a limit may come soon."""
        if self._is_hopeless:
            return []
        pairs = self._following(True, slots)
        if not pairs and self._drawn >= self._least_draws:
            pairs = self._following(False, slots)
        return pairs or self._looking(slots)

    def within_limit(self, pairs: list[Pair]) -> Iterator[Pair]:
        """Up to the first that is one configuration too many. To skip it would bias those after it."""
        places = {place for _, place in self._ended}
        for pair in pairs:
            places.add(self._scope.conditions.place(pair.configuration))
            if len(places) > self._most_configurations:
                return
            yield pair

    @cached_property
    def verdict(self) -> State:
        if self._has_regressed:
            return State.REGRESSED
        if (self._ended and not self._failing.draws) or self._is_hopeless:
            return State.FAILED
        is_clean = self._drawn_enough and all(map(self._is_ruled_out, self._all)) and not self._suspects
        return State.CLEAN if is_clean else State.UNDECIDED

    def findings(self) -> Findings:
        scope, worse = self._scope, (one.place for own in self._metrics for one in own.unexplained)
        return Findings(
            scope.threshold,
            scope.share,
            dict(scope.goals),
            changes={one.metric: change for one in self._metrics if one.metric and (change := one.overall())},
            regions=self._regions,
            ruled_out={
                one.metric: None if one.is_ruled_out_anywhere else CONDITIONS
                for one in self._metrics
                if one.metric and self.verdict == State.CLEAN
            },
            suspects=self._suspects,
            unexplained=[self._pool[place] for place in dict.fromkeys(worse)][:_MOST_ALONE],
            scattered={
                one.metric: share
                for one in self._metrics
                if one.metric and (share := max(operator.sub(*one.scattered), 0) / max(len(one.draws), 1))
            },
        )

    # What is known

    @cached_property
    def _regions(self) -> list[Region]:
        """Those that newly fail, the others that are worse, and then the gains with the largest last."""
        found = [self._region(one, test) for one in self._all for test in one.tests if test.is_confirmed]
        found += self._failing_alone()
        if not any(one.metric is None and one.is_worse for one in found):
            found += self._failing_at_times()
        found += (region for one in self._metrics for region in self._worse_alone(one))
        return sorted(found, key=_badness, reverse=True)

    @property
    def _has_regressed(self) -> bool:
        return any(one.is_worse for one in self._regions)

    @property
    def _is_hopeless(self) -> bool:
        has_worked = any(pair.old and not pair.old.failure for pair, _ in self._ended)
        return not has_worked and len(self._ended) >= min(_ROUND, self._least_draws)

    @property
    def _least_draws(self) -> int:
        size = self._scope.size
        return min(_LEAST_DRAWS, size if self._scope.is_exact else max(3 * size, _DRAWS_OF_A_FEW))

    @property
    def _drawn_enough(self) -> bool:
        return len({pair.draw for pair, _ in self._ended} - {None}) >= self._least_draws

    @cached_property
    def _suspects(self) -> list[Suspect]:
        """Regions that may be worse, and are neither confirmed nor refuted."""
        found = []
        for one in self._all:
            found += (
                opened := [test.suspect for test in one.tests if _is_open(test) and test.suspect.is_worse]
            )
            if not opened and (lead := one.lead_to_worse):
                found.append(Suspect(self._scope.conditions.text(lead.regions[0]), one.metric, True))
        tested = [test.suspect for one in self._all for test in one.tests if not _is_open(test)]
        return [one for one in found if one not in tested]

    @staticmethod
    def _is_ruled_out(evidence: Evidence) -> bool:
        return evidence.is_ruled_out_anywhere or evidence.is_ruled_out_in_regions

    def _region(self, evidence: Evidence, test: Test) -> Region:
        change, example = evidence.as_change(test.mean, test.suspect.is_worse), evidence.example(test)
        return Region(
            **vars(change),
            **test.suspect._asdict(),
            share=float(test.inside.mean()),
            example=example.configuration,
            failure=_failure(example),
        )

    def _failing_alone(self) -> Iterator[Region]:
        """Configurations that newly fail, and for which no condition was found."""
        for place, pairs in list(
            {one.place: len(one.differences) for one in self._failing.unexplained}.items()
        )[:_MOST_ALONE]:
            pair = next(pair for pair, at in self._ended if at == place and _newly_fails(pair))
            where, share = pinned(pair.configuration), 1 / self._scope.size
            yield Region(1, 1, 1, pairs, where, None, True, share, pair.configuration, _failure(pair))

    def _worse_alone(self, evidence: Evidence) -> Iterator[Region]:
        """The worst single configurations, if the share of the space is worse with no condition in common."""
        worse, better = evidence.scattered
        is_many = worse - better >= self._scope.share * len(evidence.draws) and self._drawn_enough
        if not (is_many and _is_more(worse, better)):
            return
        means = {one.place: Mean.of(one.retests) for one in evidence.unexplained}
        for place in sorted(means, key=means.__getitem__, reverse=True)[:_MOST_ALONE]:
            suspect = Suspect(pinned(self._pool[place]), evidence.metric, True)
            change = evidence.as_change(means[place], True)
            yield Region(
                **vars(change), **suspect._asdict(), share=1 / self._scope.size, example=self._pool[place]
            )

    def _failing_at_times(self) -> Iterator[Region]:
        """By the first pair of each draw."""
        firsts = [one.differences[0] for one in self._failing.draws]
        more, fewer = firsts.count(1), firsts.count(-1)
        if _is_more(more, fewer):
            pair = next(pair for pair, _ in self._ended if _newly_fails(pair))
            change = self._failing.as_change(Mean.of(firsts), True)
            place = Suspect(EVERYWHERE, None, True)._asdict()
            yield Region(**vars(change), **place, share=1, example=pair.configuration, failure=_failure(pair))

    # What to measure

    def _following(self, is_worse: bool, slots: int) -> list[Pair]:
        """The pairs that confirm a suspect, or else those that narrow a lead down."""
        for evidence in self._all:
            for test in evidence.tests:
                if test.suspect.is_worse == is_worse and not test.is_done:
                    return self._fresh(test.suspect, test.sent, max(_SMALL_ROUND, test.sent // 4, slots))
        for evidence in self._all:
            if not (lead := evidence.lead_to_worse if is_worse else evidence.lead_to_better):
                continue
            spent = sum(
                pair.draw is None for pair, _ in takewhile(lambda one: not one[0].suspect, self._ended[::-1])
            )
            if lead.doubt > _MOST_DOUBT and spent < _MOST_LOCATING:
                counts = np.bincount([place for _, place in self._ended], minlength=self._scope.size)
                allowed = counts < (1 if self._scope.is_exact else 3)
                if places := lead.telling(min(max(_SMALL_ROUND, slots), _ROUND), allowed):
                    return [Pair(self._pool[place]) for place in places]
            suspect = Suspect(self._scope.conditions.text(lead.regions[0]), evidence.metric, is_worse)
            if suspect not in (test.suspect for test in evidence.tests):
                return self._fresh(suspect, 0, max(FEWEST_PAIRS, slots))
        return []

    def _fresh(self, suspect: Suspect, start: int, count: int) -> list[Pair]:
        """Uniform draws from the region, whatever has been measured there."""
        places = np.flatnonzero(self._scope.conditions.inside(suspect.where)).tolist()
        random.Random(f"{self._seed}/{suspect.where}").shuffle(places)
        numbers = range(start, start + min(count, _LEAST_DRAWS))
        return [Pair(self._pool[places[number % len(places)]], suspect=suspect) for number in numbers]

    def _looking(self, slots: int) -> list[Pair]:
        """Retests of the draws that are not cleared, and new draws."""
        if any(one.where == EVERYWHERE and one.metric is None and one.change == 1 for one in self._regions):
            return []  # the new version works nowhere
        # After a regression, nothing is left to rule out. Only single failures still need their retests.
        unsettled = [] if self._has_regressed else [one for one in self._all if not self._is_ruled_out(one)]
        retests = {one.number: one.place for own in (self._failing, *unsettled) for one in own.to_retest}
        missing = max([self._least_draws - self._drawn, *map(_draws_missing, unsettled)])
        if unsettled and not retests:
            missing = max(missing, _SMALL_ROUND)
        if self._scope.is_exact:
            missing = min(missing, self._scope.size - self._drawn)
        most = max(_ROUND, self._drawn // 8, slots)
        numbers = range(self._drawn, self._drawn + int(max(min(missing, most), 0)))
        draws = retests | {number: number % self._scope.size for number in numbers}
        return [Pair(self._pool[place], number) for number, place in draws.items()]


def _is_open(test: Test) -> bool:
    return not (test.is_done or test.is_confirmed)


def _draws_missing(evidence: Evidence) -> float:
    """If the draws that are being retested clear, as most do."""
    return evidence.draws_needed(len(evidence.standing)) - len(evidence.draws)


def _is_more(count: int, other: int) -> bool:
    """By a sign test."""
    return count > other and binomtest(count, count + other, alternative="greater").pvalue <= _SIGN_CHANCE


def _newly_fails(pair: Pair) -> bool:
    return bool(pair.old and pair.new and pair.new.failure and not (pair.old.failure or pair.new.is_lost))


def _failure(pair: Pair) -> str:
    return next((side.failure for side in (pair.new, pair.old) if side and side.failure), "")


def _badness(region: Region) -> tuple[float, float]:
    sign = 1 if region.is_worse else -1
    size = math.inf if region.metric is None else abs(math.log1p(max(region.change, -0.999999)))
    return sign * size, sign * region.share
