"""Finding slow creep: a change that no stretch shows by itself, and that several add up to."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby

from perfcamp.inventory.spaces.options import sorted_values
from perfcamp.learners.changes.singles import FEWEST_PAIRS
from perfcamp.orchestrator.aims.compare.evidence import Evidence
from perfcamp.orchestrator.aims.history.leads import single
from perfcamp.orchestrator.aims.history.narrowing import Narrowing
from perfcamp.orchestrator.aims.history.stretches import Interval, Stretch
from perfcamp.orchestrator.aims.history.survey import Survey
from perfcamp.orchestrator.changes import Pair, PairRole, Side, Suspect

_STANDS_OUT = 2  # standard errors, from which a configuration gets pairs of the span's ends


def ranges(survey: Survey) -> list[Stretch]:
    """Those on which a gradual change is being confirmed, or has been."""
    return [survey.stretch(ends, PairRole.RANGE) for ends in survey.intervals_with(PairRole.RANGE)]


def gradual_pairs(survey: Survey, slots: int) -> list[Pair]:
    """Those that confirm a range, or else that look into a span."""
    wanted, found = [], ranges(survey)
    for stretch in found:
        for test in (
            test for evidence in stretch.summary.evidence for test in evidence.tests if not test.is_done
        ):
            fresh = stretch.planner.fresh(
                test.suspect, test.sent, max(FEWEST_PAIRS // 2, test.sent // 4, slots)
            )
            wanted += stretch.own(fresh, PairRole.RANGE)
    confirmed = [stretch.ends for stretch in found if stretch.summary.regions]
    return wanted or [
        pair for span in _spans(survey, confirmed) for pair in _looking_into(survey, span, slots)
    ]


def _spans(survey: Survey, confirmed: Sequence[Interval]) -> Iterator[Stretch]:
    """Each is the longest run of stretches in which no change is known, and the space stays the same."""
    line, anchors = survey.line, survey.anchors

    def is_quiet(stretch: Stretch) -> bool:
        has_step = survey.is_narrow(stretch.ends) and stretch.summary.regions
        is_one_space = line.spaces[stretch.ends.old] == line.spaces[stretch.ends.new]
        return is_one_space and not has_step and not any(map(stretch.ends.overlaps, confirmed))

    by_start = {stretch.ends.old: stretch for stretch in survey.stretches if is_quiet(stretch)}
    for is_span, starts in groupby(anchors[:-1], by_start.__contains__):
        parts = [by_start[start] for start in starts] if is_span else []
        if not parts or (len(parts) == 1 and survey.is_narrow(parts[0].ends)):
            continue
        ends = Interval(parts[0].ends.old, parts[-1].ends.new)
        if line.name(ends.old) != line.name(ends.new):
            real = {
                sorted_values(pair.configuration) for pair in survey.pairs(ends, PairRole.SPAN) if pair.old
            }
            is_census = parts[0].summary.scope.is_census
            made_up = [
                pair
                for pair in _added_up(parts)
                if not (is_census and sorted_values(pair.configuration) in real)
            ]
            yield survey.stretch(ends, PairRole.SPAN, made_up)


def _added_up(parts: Sequence[Stretch]) -> Iterator[Pair]:
    """Pairs of a span's ends that cost no run, from the pairs of one draw on each of its stretches."""
    each: list[dict[int, list[Pair]]] = [{} for _ in parts]
    for draws, stretch in zip(each, parts, strict=True):
        for pair, _ in stretch.summary.ended:
            if pair.draw is not None and pair.old and pair.new and not (pair.old.failure or pair.new.failure):
                draws.setdefault(pair.draw, []).append(pair)
    most = None if parts[0].summary.scope.is_census else 1  # a sample retests only what looks worse
    for number in each[0]:
        for pairs in zip(*(draws.get(number, [])[:most] for draws in each), strict=False):
            old, new = _through([(pair.old, pair.new) for pair in pairs if pair.old and pair.new])
            yield Pair(pairs[0].configuration, number, None, old, new, pairs[0].is_new_first)


def _through(sides: Sequence[tuple[Side, Side]]) -> tuple[Side, Side]:
    """The first old side, and what all changes make of it. Each change is of runs that were made together."""
    first, last = sides[0][0], sides[-1][1]
    metrics = {}
    for name in (
        name for name in first.metrics if all(name in side.metrics for both in sides for side in both)
    ):
        values = [(old.metrics[name], new.metrics[name]) for old, new in sides]
        is_positive = min(map(min, values)) > 0
        metrics[name] = (
            first.metrics[name] * math.prod(new / old for old, new in values)
            if is_positive
            else last.metrics[name]
        )
    names = [
        name
        for name in first.benchmarks
        if all(
            name in side.benchmarks and not side.benchmarks[name].failure for both in sides for side in both
        )
    ]
    parts = {
        name: _through([(old.benchmarks[name], new.benchmarks[name]) for old, new in sides]) for name in names
    }
    before, after = ({name: both[place] for name, both in parts.items()} for place in (0, 1))
    return Side(first.metrics, benchmarks=before), Side(metrics, benchmarks=after)


def _looking_into(survey: Survey, span: Stretch, slots: int) -> list[Pair]:
    """First what has changed over the span is confirmed, and then it is narrowed down."""
    summary, planner = span.summary, span.planner
    if not summary.ended:
        return []
    pairs = planner.follow_up(summary, True, slots) or planner.follow_up(summary, False, slots)
    if pairs := pairs or [Pair(summary.scope.conditions.pool[place]) for place in _standing_out(span)]:
        return span.own(pairs, PairRole.SPAN)
    probes, confirming = list[Pair](), list[Pair]()
    for evidence, suspect in _confirmed(span):
        found = Narrowing(survey, span, evidence, suspect).search(span.ends)
        probes += found.wanted + cutting(
            survey, [step for step in found.steps if step not in survey.neighbours]
        )
        parts = [*found.slopes, *found.steps] or [span.ends]
        narrowest = Interval(min(part.old for part in parts), max(part.new for part in parts))
        for ends in (narrowest, span.ends):  # the second if the first is refuted
            is_tried = any(pair.suspect == suspect for pair in survey.pairs(ends, PairRole.RANGE))
            if not is_tried and survey.line.name(ends.old) != survey.line.name(ends.new):
                fresh = planner.fresh(suspect, 0, FEWEST_PAIRS)
                confirming += survey.stretch(ends, PairRole.RANGE).own(fresh, PairRole.RANGE)
                break
    return probes or confirming


def cutting(survey: Survey, steps: Sequence[Interval]) -> list[Pair]:
    """The first draw on each step. It makes the step a stretch, and the two sides of it as well."""
    stretches = [
        survey.stretch(step, PairRole.PLAIN) for step in dict.fromkeys(steps) if not survey.refusal(step)
    ]
    return [
        pair
        for stretch in stretches
        for pair in stretch.own([Pair(stretch.summary.scope.conditions.pool[0], 0)])
    ]


def _standing_out(span: Stretch) -> Iterator[int]:
    """Where every configuration is judged: those that look changed over the span, in no region."""
    places = set()
    for evidence in (own for own in span.summary.evidence if own.metric and span.summary.scope.is_census):
        for place in filter(evidence.singles.can_go_on, evidence.series.by_place):
            estimate = evidence.singles.estimate(place)
            is_worse, size = estimate.value > 0, abs(estimate.value)
            is_real = evidence.series.by_place[place][-1].pair.draw is None
            least = max(evidence.series.threshold(is_worse), 0 if is_real else _STANDS_OUT * estimate.error)
            if size >= least and not evidence.levels(is_worse)[place]:
                places.add(place)
    yield from sorted(places)


def _confirmed(span: Stretch) -> Iterator[tuple[Evidence, Suspect]]:
    for evidence in (own for own in span.summary.evidence if own.metric):
        benchmark = evidence.series.benchmark
        yield from (
            (evidence, test.suspect._replace(benchmark=benchmark))
            for test in evidence.tests
            if test.is_confirmed
        )
        for is_worse in (True, False):
            yield from ((evidence, single(evidence, place, is_worse)) for place in evidence.alone(is_worse))
