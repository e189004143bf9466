"""What to bisect for in a stretch that has several versions: the suspects that its draws point to."""

import math
import statistics
from collections.abc import Iterator

from perfcamp.learners.changes.conditions import pinned
from perfcamp.orchestrator.aims.compare.evidence import Evidence
from perfcamp.orchestrator.aims.history.narrowing import Narrowed, Narrowing
from perfcamp.orchestrator.aims.history.stretches import Stretch
from perfcamp.orchestrator.aims.history.survey import Survey
from perfcamp.orchestrator.changes import Pair, PairRole, Suspect

_MOST_HUNCHES, _MOST_LEADS = 3, 10  # in one stretch: of draws that merely stand out, and in all
_STANDS_OUT, _LEAST_DRAWS = 3, 10  # standard errors, and the draws that show how large one is


def follow_leads(survey: Survey, stretch: Stretch) -> Narrowed:
    """One lead at a time, until one is real."""
    tried = [
        *dict.fromkeys(pair.suspect for pair in survey.pairs(stretch.ends, PairRole.PROBE) if pair.suspect)
    ]
    for suspect in tried:
        if (evidence := evidence_on(stretch, suspect)) and any(
            found := Narrowing(survey, stretch, evidence, suspect).if_real()
        ):
            return found
    for suspect in (
        _leads(stretch, with_hunches=len(tried) < _MOST_HUNCHES) if len(tried) < _MOST_LEADS else ()
    ):
        if suspect not in tried and (evidence := evidence_on(stretch, suspect)):
            return Narrowing(survey, stretch, evidence, suspect).if_real()
    return Narrowed([], [], [])


def retests(stretch: Stretch) -> list[Pair]:
    """In a narrow stretch, of the gains that stand out. A comparison would retest only what looks worse."""
    places = [
        (weight, place)
        for evidence in stretch.summary.evidence
        if evidence.metric
        for weight, place in _hunches(evidence, False)
        if evidence.singles.can_go_on(place) and not evidence.levels(False)[place]
    ]
    pool = stretch.summary.scope.conditions.pool
    return [Pair(pool[place]) for _, place in sorted(places, reverse=True)[:_MOST_HUNCHES]]


def evidence_on(stretch: Stretch, suspect: Suspect) -> Evidence | None:
    """None if the suspect is of another space, or of a benchmark that the stretch has not."""
    try:
        is_here = stretch.summary.scope.conditions.inside(suspect.where).any()
    except (KeyError, TypeError):
        return None
    own = (
        own
        for own in stretch.summary.evidence
        if (own.metric, own.series.benchmark) == (suspect.metric, suspect.benchmark)
    )
    return next(own, None) if is_here else None


def single(evidence: Evidence, place: int, is_worse: bool) -> Suspect:
    where = pinned(evidence.series.scope.conditions.pool[place])
    return Suspect(where, evidence.metric, is_worse, evidence.series.benchmark)


def _leads(stretch: Stretch, with_hunches: bool) -> Iterator[Suspect]:
    """Single configurations come first, since each needs only one build of a version."""
    each = [(evidence, is_worse) for is_worse in (True, False) for evidence in stretch.summary.evidence]
    for evidence, is_worse in each:
        yield from (single(evidence, place, is_worse) for place in evidence.alone(is_worse))
    hunches = [
        (weight, single(evidence, place, is_worse))
        for evidence, is_worse in (each if with_hunches else ())
        for weight, place in _hunches(evidence, is_worse)
    ]
    yield from (suspect for _, suspect in sorted(hunches, key=lambda hunch: -hunch[0]))
    for evidence, is_worse in each:
        posterior = evidence.regression_posterior if is_worse else evidence.improvement_posterior
        if posterior and (suspect := evidence.suspect(posterior, is_worse)):
            yield suspect


def _hunches(evidence: Evidence, is_worse: bool) -> Iterator[tuple[float, int]]:
    """By how much each configuration stands out from the noise, if it does, with its place."""
    series, sign = evidence.series, 1 if is_worse else -1
    if series.scope.is_exact or len(evidence.draws) < _LEAST_DRAWS:
        return
    for place, own in series.by_place.items():
        value = sign * statistics.median(known.value for known in own)
        if (
            value >= series.threshold(is_worse)
            and (weight := value * math.sqrt(len(own))) >= _STANDS_OUT * evidence.noise
        ):
            yield weight, place
