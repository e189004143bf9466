"""What a comparison's pairs show so far: its findings, and its verdict if it ended now."""

import math
import operator
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice

from scipy.stats import binomtest

from perfcamp.learners.changes.conditions import pinned
from perfcamp.learners.changes.differences import Mean
from perfcamp.learners.changes.ruling_out import CONDITIONS
from perfcamp.orchestrator.aims.compare.evidence import Evidence, Scope, Test
from perfcamp.orchestrator.changes import EVERYWHERE, Findings, Pair, Region, Suspect
from perfcamp.orchestrator.records import State

_GIVE_UP_AFTER = 20  # pairs, after which a comparison gives up if the old version has never worked
_MOST_ALONE = 5  # single configurations that are listed
_SIGN_CHANCE = 0.002


class PairSummary:
    """Puts the evidence on failures and on each metric together. `pairs` are all that were planned."""

    def __init__(self, scope: Scope, pairs: Sequence[Pair]) -> None:
        self._scope, self._pool = scope, scope.conditions.pool
        self.ended = [(pair, scope.conditions.place(pair.configuration)) for pair in pairs if pair.old]
        self.drawn = max((pair.draw + 1 for pair in pairs if pair.draw is not None), default=0)
        self.failing = Evidence(scope, None, self.ended)
        self._metrics = [Evidence(scope, metric, self.ended) for metric in scope.goals]
        self.evidence = [self.failing, *self._metrics]

    @cached_property
    def verdict(self) -> State:
        if self.has_regressed:
            return State.REGRESSED
        if (self.ended and not self.failing.draws) or self.old_never_works:
            return State.FAILED
        is_clean = (
            self._drawn_enough
            and all(evidence.is_ruled_out for evidence in self.evidence)
            and not self._suspects
        )
        return State.CLEAN if is_clean else State.UNDECIDED

    def findings(self) -> Findings:
        scope, worse = self._scope, (test.place for own in self._metrics for test in own.unexplained)
        return Findings(
            scope.threshold,
            scope.share,
            dict(scope.goals),
            changes={
                evidence.metric: change
                for evidence in self._metrics
                if evidence.metric and (change := evidence.overall())
            },
            regions=self.regions,
            ruled_out={
                evidence.metric: None if evidence.is_ruled_out_anywhere else CONDITIONS
                for evidence in self._metrics
                if evidence.metric and self.verdict == State.CLEAN
            },
            suspects=self._suspects,
            unexplained=[self._pool[place] for place in dict.fromkeys(worse)][:_MOST_ALONE],
            scattered={
                evidence.metric: share
                for evidence in self._metrics
                if evidence.metric
                and (share := max(operator.sub(*evidence.scattered), 0) / max(len(evidence.draws), 1))
            },
        )

    @cached_property
    def regions(self) -> list[Region]:
        """Those that newly fail, the others that are worse, and then the gains with the largest last."""
        found = [
            self._region(evidence, test)
            for evidence in self.evidence
            for test in evidence.tests
            if test.is_confirmed
        ]
        found += self._failing_alone()
        if not any(region.metric is None and region.is_worse for region in found):
            found += self._failing_at_times()
        found += (region for evidence in self._metrics for region in self._worse_alone(evidence))
        return sorted(found, key=_badness, reverse=True)

    @property
    def has_regressed(self) -> bool:
        return any(region.is_worse for region in self.regions)

    @property
    def old_never_works(self) -> bool:
        has_worked = any(pair.old and not pair.old.failure for pair, _ in self.ended)
        return not has_worked and len(self.ended) >= min(_GIVE_UP_AFTER, self._scope.least_draws)

    @property
    def _drawn_enough(self) -> bool:
        return len({pair.draw for pair, _ in self.ended} - {None}) >= self._scope.least_draws

    @cached_property
    def _suspects(self) -> list[Suspect]:
        """Regions that may be worse, and are neither confirmed nor refuted."""
        found = []
        for evidence in self.evidence:
            opened = [test.suspect for test in evidence.tests if _is_open(test) and test.suspect.is_worse]
            found += opened
            if not opened and (posterior := evidence.regression_posterior):
                found.append(
                    Suspect(self._scope.conditions.text(posterior.regions[0]), evidence.metric, True)
                )
        tested = [test.suspect for evidence in self.evidence for test in evidence.tests if not _is_open(test)]
        return [region for region in found if region not in tested]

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
        counts = {test.place: len(test.differences) for test in self.failing.unexplained}
        for place, pairs in islice(counts.items(), _MOST_ALONE):
            pair = next(pair for pair, at in self.ended if at == place and _newly_fails(pair))
            where, share = pinned(pair.configuration), 1 / self._scope.size
            yield Region(1, 1, 1, pairs, where, None, True, share, pair.configuration, _failure(pair))

    def _worse_alone(self, evidence: Evidence) -> Iterator[Region]:
        """The worst single configurations, if the share of the space is worse with no condition in common."""
        worse, better = evidence.scattered
        is_many = worse - better >= self._scope.share * len(evidence.draws) and self._drawn_enough
        if not (is_many and _is_more(worse, better)):
            return
        means = {test.place: Mean.of(test.retests) for test in evidence.unexplained}
        for place in sorted(means, key=means.__getitem__, reverse=True)[:_MOST_ALONE]:
            suspect = Suspect(pinned(self._pool[place]), evidence.metric, True)
            change = evidence.as_change(means[place], True)
            yield Region(
                **vars(change), **suspect._asdict(), share=1 / self._scope.size, example=self._pool[place]
            )

    def _failing_at_times(self) -> Iterator[Region]:
        """By the first pair of each draw."""
        firsts = [test.differences[0] for test in self.failing.draws]
        more, fewer = firsts.count(1), firsts.count(-1)
        if _is_more(more, fewer):
            pair = next(pair for pair, _ in self.ended if _newly_fails(pair))
            change = self.failing.as_change(Mean.of(firsts), True)
            place = Suspect(EVERYWHERE, None, True)._asdict()
            yield Region(**vars(change), **place, share=1, example=pair.configuration, failure=_failure(pair))


def _is_open(test: Test) -> bool:
    return not (test.is_done or test.is_confirmed)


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
