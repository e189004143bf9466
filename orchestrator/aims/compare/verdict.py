"""What a comparison's pairs show so far: its findings, and its verdict if it ended now."""

import math
import operator
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from scipy.stats import binomtest

from perfcamp.inventory.errors import InputError, suggest
from perfcamp.inventory.names import BENCHMARK
from perfcamp.inventory.spaces.options import Configuration
from perfcamp.learners.changes.conditions import pinned
from perfcamp.learners.changes.differences import Mean
from perfcamp.learners.changes.ruling_out import CONDITIONS
from perfcamp.learners.changes.singles import FEWEST_PAIRS
from perfcamp.orchestrator.aims.compare.evidence import Evidence, Test
from perfcamp.orchestrator.aims.compare.gaps import gaps_of_runs
from perfcamp.orchestrator.aims.compare.scope import Scope
from perfcamp.orchestrator.aims.compare.series import Series
from perfcamp.orchestrator.aims.compare.table import change_of, configuration_of, overall, table
from perfcamp.orchestrator.changes import (
    EVERYWHERE,
    Change,
    Findings,
    Gap,
    Pair,
    Region,
    Suspect,
    are_too_large,
)
from perfcamp.orchestrator.records import State

_GIVE_UP_AFTER = 20  # pairs, after which a comparison gives up if the old version has never worked
_DRAWS_FOR_REGIONS = 240
_MOST_UNEXPLAINED = 5  # configurations that are listed
_SIGN_CHANCE = 0.002


class PairSummary:
    """Puts the evidence on failures and on each metric together. `pairs` are all that were planned."""

    def __init__(self, scope: Scope, pairs: Sequence[Pair], one_sided: Sequence[Gap] = ()) -> None:
        """`one_sided` is what only one version's space has."""
        self.scope, self._one_sided = scope, one_sided
        self.ended = [(pair, scope.conditions.place(pair.configuration)) for pair in pairs if pair.old]
        self.drawn = max((pair.draw + 1 for pair in pairs if pair.draw is not None), default=0)
        self.reported = list({name: None for pair, _ in self.ended for name in pair.benchmarks})
        self.benchmarks = list(filter(scope.has_benchmark, self.reported))
        # Until a suite has worked, its benchmarks are not known.
        contexts: Sequence[str | None] = self.benchmarks or ([] if self.reported else [None])
        tests = max(len({place for _, place in self.ended}) * len(contexts) * len(scope.goals), 1)
        self._failing = Evidence(Series(scope, None, None, self.ended), tests)
        self._metrics = [
            Evidence(Series(scope, metric, name, self.ended), tests)
            for metric in scope.goals
            for name in contexts
        ]
        sides = (side for pair, _ in self.ended for side in (pair.old, pair.new) if side)
        failed = {name for side in sides for name, part in side.benchmarks.items() if part.failure}
        errors = (
            Evidence(Series(scope, None, name, self.ended), tests)
            for name in self.benchmarks
            if name in failed
        )
        self.evidence = [
            self._failing,
            *errors,
            *(own for own in self._metrics if own.series.known or not self.reported),
        ]

    def refuse_if_nothing_is_wanted(self, where: Sequence[str]) -> None:
        """The names of a suite's benchmarks are known only once it has run."""
        if self.reported and not self.benchmarks:
            raise InputError(
                "--where", "is met by none of the suite's benchmarks", suggest(" ".join(where), self.reported)
            )

    @cached_property
    def verdict(self) -> State:
        if self.has_regressed:
            return State.REGRESSED
        if (self.ended and not self._failing.draws) or self.old_never_works:
            return State.FAILED
        is_ruled_out = self._drawn_enough and all(evidence.is_ruled_out for evidence in self.evidence)
        is_complete = not are_too_large(self.gaps, self.scope.share)
        return State.CLEAN if is_ruled_out and is_complete and not self._suspects else State.UNDECIDED

    def findings(self) -> Findings:
        scope = self.scope
        by_metric = {metric: [own for own in self._metrics if own.metric == metric] for metric in scope.goals}
        unexplained = [
            configuration_of(own.series, test.place) for own in self._metrics for test in own.unexplained
        ]
        is_each = scope.is_census and (self.verdict != State.CLEAN or self._is_each_cleared)
        return Findings(
            scope.threshold,
            scope.share,
            dict(scope.goals),
            changes={
                metric: change for metric, own in by_metric.items() if (change := self._overall(metric, own))
            },
            regions=self.regions,
            ruled_out={
                metric: None
                if all(own.is_each_cleared or own.is_ruled_out_anywhere for own in evidence if own.draws)
                else CONDITIONS
                for metric, evidence in by_metric.items()
                if self.verdict == State.CLEAN
            },
            suspects=self._suspects,
            unexplained=unexplained[:_MOST_UNEXPLAINED],
            scattered={metric: share for metric, own in by_metric.items() if (share := _scattered(own))},
            table=table(self._metrics),
            uncompared=self.gaps,
            method="each" if is_each else "sample",
            unmeasured=scope.size - len(self._failing.series.sent) if is_each else 0,
            is_paired=not scope.is_exact,
        )

    @cached_property
    def regions(self) -> list[Region]:
        """Those that newly fail, the others that are worse, and then the gains with the largest last."""
        found = [self._region(own, test) for own in self.evidence for test in own.tests if test.is_confirmed]
        for evidence in self.evidence:
            own = [
                self._single(evidence, place, is_worse)
                for is_worse in (True, False)
                for place in evidence.alone(is_worse)
            ]
            if evidence.metric:
                found += [*own, *self._many_rows(evidence)]
            elif own or any(test.is_confirmed and test.suspect.is_worse for test in evidence.tests):
                found += own
            else:
                found += self._failing_at_times(evidence)
        return sorted(found, key=_badness, reverse=True)

    @property
    def has_regressed(self) -> bool:
        return any(region.is_worse for region in self.regions)

    @property
    def is_located(self) -> bool:
        """Whether the search may end. A slower configuration of a sample hints at a region around it."""
        takes_singles = self.scope.is_census or self.has_sought_regions
        return any(
            region.is_worse and (takes_singles or not region.is_single or region.metric is None)
            for region in self.regions
        )

    @property
    def has_sought_regions(self) -> bool:
        """Whether a region of a few conditions would have shown by now."""
        return self.drawn >= _DRAWS_FOR_REGIONS

    @property
    def old_never_works(self) -> bool:
        has_worked = any(pair.old and not pair.old.failure for pair, _ in self.ended)
        enough = min(_GIVE_UP_AFTER, self.scope.least_sample, max(self.scope.size, FEWEST_PAIRS))
        return not has_worked and len(self.ended) >= enough

    @property
    def _is_each_cleared(self) -> bool:
        return all(evidence.is_each_cleared for evidence in self.evidence)

    @property
    def _drawn_enough(self) -> bool:
        drawn = len({pair.draw for pair, _ in self.ended} - {None})
        return drawn >= self.scope.least_sample or self._is_each_cleared

    @cached_property
    def gaps(self) -> list[Gap]:
        common = 1 - sum(gap.share for gap in self._one_sided)
        return [*self._one_sided, *gaps_of_runs(self.scope, self.ended, common)]

    @cached_property
    def _suspects(self) -> list[Suspect]:
        """What may be worse, and is neither confirmed nor refuted."""
        found: list[Suspect] = []
        for own in self.evidence:
            opened = [test.suspect for test in own.tests if _is_open(test) and test.suspect.is_worse]
            posterior = None if opened else own.regression_posterior
            suspect = posterior and own.suspect(posterior, True)
            if suspect and suspect not in (test.suspect for test in own.tests):
                opened = [suspect]
            found += (suspect._replace(where=_within(suspect.where, own)) for suspect in opened)
            for place in () if opened else own.open_singles:
                where = pinned(self._varying(configuration_of(own.series, place)))
                found.append(Suspect(where, own.metric, True, own.series.benchmark))
        return found

    def _overall(self, metric: str, evidence: Sequence[Evidence]) -> Change | None:
        """A region that is the whole space has this figure already."""
        for region in self.regions:
            if region.where == EVERYWHERE and region.metric == metric:
                return Change(
                    region.change, region.low, region.high, region.pairs, old=region.old, new=region.new
                )
        return overall(evidence)

    def _region(self, evidence: Evidence, test: Test) -> Region:
        series, confirming = evidence.series, evidence.confirming(test)
        change = series.as_change(test.mean, test.suspect.is_worse, confirming)
        # The uniform draws are no less fresh for the whole space, and there are more of them.
        if test.suspect.where == EVERYWHERE and series.metric and (drawn := overall([evidence])):
            is_alike = drawn.change * change.change > 0 and abs(drawn.change) >= self.scope.threshold
            change = drawn if is_alike and drawn.pairs > change.pairs else change
        return Region(
            **vars(change),
            where=_within(test.suspect.where, evidence),
            metric=series.metric,
            is_worse=test.suspect.is_worse,
            share=float(test.inside.mean()) * self._weight(evidence),
            example=configuration_of(series, confirming[0].place),
            failure=_failure(confirming[0].pair),
        )

    def _single(self, evidence: Evidence, place: int, is_worse: bool) -> Region:
        series, configuration = evidence.series, configuration_of(evidence.series, place)
        failed = [row.pair for row in series.by_place[place] if row.value == 1 and not series.metric]
        return Region(
            **vars(Change(1, 1, 1, len(failed)) if failed else change_of(evidence, place)),
            where=pinned(self._varying(configuration)),
            metric=series.metric,
            is_worse=is_worse,
            share=self._weight(evidence) / self.scope.size,
            example=configuration,
            failure=_failure(failed[0]) if failed else "",
            is_single=True,
        )

    def _many_rows(self, evidence: Evidence) -> Iterator[Region]:
        """A table's worst rows, if the share of its rows is worse with no condition in common."""
        worse, better = evidence.scattered
        is_many = worse - better >= self.scope.share * len(evidence.draws) and self._drawn_enough
        if self.scope.is_exact and is_many and _is_more(worse, better):
            tests = sorted(evidence.unexplained, key=lambda test: test.differences[0], reverse=True)
            places = [test.place for test in tests[: None if self.scope.is_list else _MOST_UNEXPLAINED]]
            yield from (
                self._single(evidence, place, True) for place in places if place not in evidence.singles.worse
            )

    def _failing_at_times(self, evidence: Evidence) -> Iterator[Region]:
        """By the first pair of each draw, or by all pairs if every configuration is run."""
        series = evidence.series
        firsts = [test.differences[0] for test in evidence.draws]
        values = [row.value for row in series.known] if self.scope.is_census else firsts
        if _is_more(values.count(1), values.count(-1)):
            pair, place, _ = next(row for row in series.known if row.value == 1)
            region = self._single(evidence, place, True)
            change = vars(series.as_change(Mean.of(values), True, ()))
            share, where = self._weight(evidence), _within(EVERYWHERE, evidence)
            yield replace(region, **change, where=where, share=share, failure=_failure(pair), is_single=False)

    def _weight(self, evidence: Evidence) -> float:
        """The share of a suite that one benchmark is."""
        return 1 if evidence.series.benchmark is None else 1 / len(self.benchmarks)

    def _varying(self, configuration: Configuration) -> Configuration:
        """Without the options that have one value, unless all have."""
        names = {BENCHMARK, *([option.name for option in self.scope.conditions.varying] or configuration)}
        return {name: value for name, value in configuration.items() if name in names}


def _within(where: str, evidence: Evidence) -> str:
    """The condition, with the benchmark that the evidence is of."""
    if (name := evidence.series.benchmark) is None:
        return where
    return pinned({BENCHMARK: name}) + ("" if where == EVERYWHERE else f" and {where}")


def _scattered(evidence: Sequence[Evidence]) -> float:
    draws = sum(len(own.draws) for own in evidence)
    return float(sum(max(operator.sub(*own.scattered), 0) for own in evidence) / max(draws, 1))


def _is_open(test: Test) -> bool:
    return not (test.is_done or test.is_confirmed)


def _is_more(count: int, other: int) -> bool:
    """By a sign test."""
    return count > other and binomtest(count, count + other, alternative="greater").pvalue <= _SIGN_CHANCE


def _failure(pair: Pair) -> str:
    return next((side.failure for side in (pair.new, pair.old) if side and side.failure), "")


def _badness(region: Region) -> tuple[float, float]:
    sign = 1 if region.is_worse else -1
    size = math.inf if region.metric is None else abs(math.log1p(max(region.change, -0.999999)))
    return sign * size, sign * region.share
