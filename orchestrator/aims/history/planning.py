"""`perfcamp history`: which pairs to make next.

1. The range is cut into ten stretches, and the ends of each are compared. A configuration runs on all those
   commits one after another, so neighbouring stretches share runs.
2. If a configuration has changed across a stretch, the stretch is bisected on that configuration alone. So
   each step needs one build, and a commit that is built already is preferred.
3. The commit that is found is compared with its parent in fresh pairs, which give the condition and the size.
   The rest of the stretch on either side is searched again, so several changes in one stretch are told apart.
4. The changes of quiet stretches are added up, to find creep. The creep's range is narrowed down, and
   confirmed in fresh pairs of its ends.
5. If nothing has regressed, each stretch gets the further runs that rule a regression out.

With a later end, the new commits are measured in pairs with the last known commit. So the state of the
machine on another day cannot pass for a change.
"""

from collections.abc import Collection
from functools import cached_property

from perfcamp.orchestrator.aims.history.leads import follow_leads, retests
from perfcamp.orchestrator.aims.history.narrowing import Narrowed
from perfcamp.orchestrator.aims.history.spans import cutting, gradual_pairs, ranges
from perfcamp.orchestrator.aims.history.stretches import Interval, Stretch
from perfcamp.orchestrator.aims.history.survey import FIRST_DRAWS, Survey
from perfcamp.orchestrator.changes import Pair

_ROUND = 20  # draws


class HistoryPlanner:
    """Finding comes before ruling out, since a limit may come first. What is found cuts stretches in two."""

    def __init__(
        self, survey: Survey, slots: int, closed: int, counted: int, accepted: Collection[int]
    ) -> None:
        """Up to the position `closed`, an earlier call has stopped at a regression, and nothing is ruled out.

        A regression after the position `counted` stops this call in the same way, unless it is `accepted`.
        """
        self._survey, self._slots = survey, slots
        self._closed, self._counted, self._accepted = closed, counted, accepted

    def wanted(self) -> list[Pair]:
        """Empty at the end. The oldest come first, so that neighbours can share runs."""
        stretches = self._survey.stretches
        if (
            stretches
            and all(stretch.summary.old_never_works for stretch in stretches)
            and not self._survey.working
        ):
            return []
        return (
            self._draws(FIRST_DRAWS)
            or self._following()
            or self._draws(None)
            or gradual_pairs(self._survey, self._slots)
            or self._ruling_out()
        )

    @cached_property
    def _leads(self) -> dict[Interval, Narrowed]:
        wide = (stretch for stretch in self._survey.stretches if not self._survey.is_narrow(stretch.ends))
        return {stretch.ends: follow_leads(self._survey, stretch) for stretch in wide}

    def _draws(self, most: int | None) -> list[Pair]:
        """The next of those that each stretch gets in any case. Those that are behind catch up first."""

        def needed(stretch: Stretch) -> int:
            return min(stretch.summary.scope.least_draws, most or stretch.summary.scope.least_draws)

        if not (
            behind := [
                stretch for stretch in self._survey.stretches if stretch.summary.drawn < needed(stretch)
            ]
        ):
            return []
        least = min(stretch.summary.drawn for stretch in behind)
        end = (least + max(_ROUND, least // 2, self._slots)) // _ROUND * _ROUND
        pairs = []
        for stretch in behind:
            pool = stretch.summary.scope.conditions.pool
            numbers = range(stretch.summary.drawn, min(end, needed(stretch)))
            pairs += stretch.own([Pair(pool[number % len(pool)], number) for number in numbers])
        return pairs

    def _following(self) -> list[Pair]:
        """A wide stretch is bisected. In a narrow one, the region that has changed is found and confirmed."""
        pairs = []
        for stretch in self._survey.stretches:
            summary, planner = stretch.summary, stretch.planner
            if found := self._leads.get(stretch.ends):
                pairs += found.wanted or cutting(self._survey, found.steps)
            elif summary.drawn >= min(summary.scope.least_draws, 2 * _ROUND):
                pairs += stretch.own(
                    planner.follow_up(summary, True, self._slots)
                    or planner.follow_up(summary, False, self._slots)
                    or retests(stretch)
                )
        return pairs

    def _ruling_out(self) -> list[Pair]:
        survey = self._survey
        gradual = [stretch for stretch in ranges(self._survey) if stretch.summary.regions]
        steps = [stretch for stretch in survey.stretches if survey.is_narrow(stretch.ends)]
        worse = [stretch.ends.new for stretch in (*steps, *gradual) if stretch.summary.has_regressed]
        has_regressed = any(position > self._counted and position not in self._accepted for position in worse)
        pairs = []
        for stretch in survey.stretches:
            is_slope = stretch.ends in self._leads and self._leads[stretch.ends].slopes
            if not (
                stretch.ends.new <= self._closed
                or is_slope
                or any(stretch.ends.overlaps(own.ends) for own in gradual)
            ):
                is_known = has_regressed or stretch.summary.has_regressed
                pairs += stretch.own(
                    stretch.planner.draws_and_retests(stretch.summary, is_known, self._slots)
                )
        return pairs
