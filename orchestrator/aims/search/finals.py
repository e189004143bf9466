"""The confirmation that ends a search.

The lowest of many values is low partly by luck, so only fresh runs decide. The three leaders and the baseline
get five turns, or `repeats` if that is more. If the first choice is not clearly different from the baseline,
the two get up to 15 further turns, and only those count in their figures.
"""

import statistics
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, reduce
from itertools import islice
from typing import Any

import numpy as np

from perfcamp.inventory.spaces.options import Configuration, sorted_values
from perfcamp.inventory.spaces.workloads import PLAIN
from perfcamp.learners.direction import cost_sign
from perfcamp.learners.search.improvement import pareto_front
from perfcamp.learners.spacing import spread
from perfcamp.learners.timings.comparison import relative_change
from perfcamp.orchestrator.aims.confirm.confirmation import BaselineTest, Confirmation, Contest
from perfcamp.orchestrator.aims.confirm.standings import best_entry, entry
from perfcamp.orchestrator.aims.search.snapshot import Contender, SearchProgress, SearchSettings
from perfcamp.orchestrator.contexts import Contexts
from perfcamp.orchestrator.records import Entrant, Ranking

_FINALISTS, _MOST_OF_A_FRONT = 3, 50
_MOST_RETESTS = 3  # sets of further turns, of the first choice against the baseline
_CLEAR = 3  # margins. A lead of this size is too large to come from picking the best of three.
_SIGNIFICANT = 1.5  # margins, by which the first turns must beat the baseline if there is no time for more
# The loss that is not worth a change from the baseline: without noise, and however much noise there is.
LEAST_TOLERANCE, MOST_TOLERANCE = 0.005, 0.04


class Finals(Confirmation):
    """Its finalists are the three leaders or the front. The baseline wins unless it is shown to be beaten."""

    def __init__(
        self,
        settings: SearchSettings,
        progress: SearchProgress,
        runs: Sequence[Entrant],
        is_over: bool = False,
    ) -> None:
        """`is_over` says that no time is left for more runs."""
        self._settings, self._is_over, self._has_front = settings, is_over, len(settings.goals) > 1
        self._contenders = {sorted_values(row.configuration): row for row in progress.contenders}
        candidates = [contender.configuration for contender in progress.contenders]
        metric, workloads = settings.metric, settings.workloads or PLAIN
        baseline = settings.baseline if settings.baseline in candidates else None
        super().__init__(
            Contest(metric, settings.goals[metric], baseline, settings.limits, workloads),
            Contexts(workloads, settings.goals, progress.bests),
            candidates,
            settings.turns,
            runs if candidates else (),
        )
        if progress.repeated and progress.noise == 0 and self._repeats_the_search_exactly():
            self._turns = 1  # the metrics are deterministic

    def ranking(self) -> Ranking:
        """Until the finals are decided, it starts with the leader."""
        ranking = super().ranking()
        return replace(ranking, of_search=True, keeps_baseline=ranking.keeps_baseline and not self._has_front)

    def findings(self) -> dict[str, Any]:
        """The status's fields `best`, `front` and `nearest`."""
        if not self._candidates:
            return {"best": None, "front": [], "nearest": None}
        ranking, baseline, is_confirmed = self.ranking(), self._settings.baseline, self.is_confirmed
        if not self._finalists:
            working = [candidate for candidate in self._candidates if not self._has_failed(candidate)]
            # These broke a limit only in the finals.
            tested = [candidate for candidate in working if not self._contender(candidate).shortfall]
            nearest = self._entrant((tested or working)[0]) if working else None
            return {
                "best": None,
                "front": [],
                "nearest": nearest and entry(nearest, ranking, baseline, bool(tested)),
            }
        front = map(self._entrant, self._front if self._has_front else ())
        return {
            "best": best_entry(ranking, baseline, is_confirmed),
            "front": [entry(entrant, ranking, baseline, is_confirmed) for entrant in front],
            "nearest": None,
        }

    @cached_property
    def _finalists(self) -> list[Configuration]:
        """One that fails or breaks a limit on being measured again gives its place to the next."""
        left = (candidate for candidate in self._candidates if not self._is_out(candidate))
        if not self._has_front:
            return list(islice(left, _FINALISTS))
        if not (everyone := list(left)):
            return []
        front = pareto_front(np.array([self._contender(candidate).costs for candidate in everyone]))
        return [everyone[place] for place in spread(front, _MOST_OF_A_FRONT)]

    @cached_property
    def _first_choice(self) -> Configuration:
        """The search has reduced the changes of its leader, which is chosen if it may be as good."""
        best, simplest = super()._first_choice, self._finalists[0]
        if self._baseline in (best, simplest):
            return best
        change, margin = relative_change(self.first_turns(simplest).runs, self.first_turns(best).runs)
        is_as_good = self._contest.sign * change <= max(LEAST_TOLERANCE, min(margin or 0, MOST_TOLERANCE))
        is_simpler = self._contender(simplest).changes < self._contender(best).changes
        return simplest if is_simpler and is_as_good else best

    @property
    def _winner(self) -> Configuration | None:
        if not self._finalists:
            return None
        if self._has_front:
            return self._front[0]
        if self.is_confirmed:
            return super()._winner
        if not any(map(self._turns_of, self._eligible)):
            return self._finalists[0]
        return min(self._eligible, key=lambda candidate: self._contest.sign * self._entrant(candidate).value)

    @property
    def _ranked_candidates(self) -> list[Configuration]:
        """The baseline has its own place in a ranking, and the store has the failures."""
        candidates = super()._ranked_candidates
        return [row for row in candidates if row != self._baseline and not self._has_failed(row)]

    @cached_property
    def _baseline_test(self) -> BaselineTest | None:
        """A clear lead needs no further turns, and a lead that may yet be shown gets more."""
        if self._has_front or self._baseline is None or not (further := super()._baseline_test):
            return None
        ours, theirs = self._entrant(self._first_choice).runs, self._entrant(self._baseline).runs
        sign, turns, counted = self._contest.sign, self._turns, slice(self._turns)
        change, margin = relative_change(ours[counted], theirs[counted])
        places = [self._entered_at[sorted_values(row)] for row in (self._first_choice, self._baseline)]
        is_paired = max(places) - min(places) <= _FINALISTS  # unless one has entered late
        later = len(ours) - turns
        if margin is None or (is_paired and abs(change) >= _CLEAR * margin):
            is_won, is_open = sign * change < 0, False
        elif not later or later % turns or len(theirs) < len(ours):
            is_won, is_open = is_paired and -sign * change > _SIGNIFICANT * margin, True
        else:
            counted, change, margin = further.counted, further.change, further.margin
            is_won = -sign * change > (margin or 0)
            is_open = not is_won and sign * change < 0 and later < _MOST_RETESTS * turns
        prefers_baseline = not is_won and not self._is_out(self._baseline)
        return BaselineTest(counted, change, margin, is_open and not self._is_over, prefers_baseline)

    def _entrant(self, configuration: Configuration) -> Entrant:
        """Until it has had a fresh run, with those of the search."""
        if self._turns_of(configuration):
            return super()._entrant(configuration)
        return self._contender(configuration).entrant

    def _is_out(self, configuration: Configuration) -> bool:
        """Until it has had its turns, by the search's runs too."""
        if len(self._turns_of(configuration)) < self._turns and self._contender(configuration).shortfall:
            return True
        return super()._is_out(configuration)

    @property
    def _eligible(self) -> list[Configuration]:
        """The finalists, and the baseline if it keeps the limits."""
        if self._baseline is None or self._is_out(self._baseline):
            return self._finalists
        return [self._baseline, *self._finalists]

    @cached_property
    def _front(self) -> list[Configuration]:
        """In the order of the first metric."""
        if not self.is_confirmed:
            return self._finalists
        eligible, goals = self._eligible, self._settings.goals.items()
        costs = [
            [statistics.median(entrant.metrics[metric]) * cost_sign(goal) for metric, goal in goals]
            for entrant in map(self._entrant, eligible)
        ]
        return [eligible[place] for place in pareto_front(np.array(costs))]

    def _repeats_the_search_exactly(self) -> bool:
        """In every metric that counts, the limited ones too."""
        return all(
            len({*values, *self._contenders[key].entrant.metrics.get(metric, ())}) == 1
            for key, turns in self._fresh.items()
            if key in self._contenders
            for metric, values in reduce(Entrant.plus, turns).metrics.items()
            if values
        )

    def _contender(self, configuration: Configuration) -> Contender:
        return self._contenders[sorted_values(configuration)]
