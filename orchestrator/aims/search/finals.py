"""The end of a search: fresh runs of the leaders and the baseline, and what follows from them.

The leaders lead partly by chance, so only these runs count. docs/search.md gives the rules.
"""

import operator
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, reduce
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from perfcamp.inventory.spaces.options import Configuration, sorted_values
from perfcamp.inventory.spaces.workloads import PLAIN
from perfcamp.learners.direction import cost_sign
from perfcamp.learners.search.improvement import pareto_front
from perfcamp.learners.spacing import spread
from perfcamp.learners.timings.comparison import relative_change
from perfcamp.orchestrator.aims.confirm.standings import best_entry, entry
from perfcamp.orchestrator.aims.search.snapshot import Contender, SearchProgress, SearchSettings
from perfcamp.orchestrator.contexts import Contexts
from perfcamp.orchestrator.records import Entrant, Ranking

_FINALISTS, _MOST_OF_A_FRONT = 3, 50
_MOST_RETESTS = 3  # sets of further turns, of the first choice against the baseline
# In margins. Beyond the first, picking the best of three biases no figure. The second beats the baseline.
_CLEAR, _SIGNIFICANT = 3, 1.5
# The loss that is not worth a change from the baseline: without noise, and however much noise there is.
LEAST_TOLERANCE, MOST_TOLERANCE = 0.005, 0.04


class BaselineTest(NamedTuple):
    """How a configuration stands to the baseline."""

    change: float
    margin: float | None
    is_won: bool
    is_open: bool = False  # it needs another turn


class Finals:
    """Says which runs the finals still need, and gives their result."""

    def __init__(
        self,
        settings: SearchSettings,
        progress: SearchProgress,
        runs: Sequence[Entrant],
        is_over: bool = False,
    ) -> None:
        """`is_over` says that no time is left for more runs. Each of `runs` is one run."""
        self._settings, self._contenders, self._is_over = settings, progress.contenders, is_over
        self._contexts = Contexts(settings.workloads or PLAIN, settings.goals, progress.bests)
        self._single_runs = runs if progress.contenders else ()
        self._has_front = len(settings.goals) > 1
        self._turns = settings.turns
        self._fresh: dict[tuple[Any, ...], list[Entrant]] = {}
        self._entered_at: dict[tuple[Any, ...], int] = {}
        for place, run in enumerate(self._contexts.entrants(self._single_runs)):
            if run.is_done:
                self._entered_at.setdefault(sorted_values(run.configuration), place)
                self._fresh.setdefault(sorted_values(run.configuration), []).append(run)

    @property
    def next_turn(self) -> list[Configuration]:
        """The runs to make next. Empty once the finals are decided."""
        return self._contexts.lacking(self._turn, self._single_runs)

    @cached_property
    def _turn(self) -> list[Configuration]:
        if not self._finalists:
            return []
        entered = [*self._finalists, *filter(None, [self._baseline])]
        if lacking := [contender for contender in entered if self._count(contender) < self._turns]:
            fewest = min(map(self._count, lacking))
            turn = {
                sorted_values(contender.configuration): contender
                for contender in lacking
                if self._count(contender) == fewest
            }
            return [contender.configuration for contender in reversed(turn.values())]
        if not (self._baseline and self._baseline_test and self._baseline_test.is_open):
            return []
        pair = [self._first_choice, self._baseline]
        if self._count(pair[1]) < self._count(pair[0]):
            return [pair[1].configuration]
        return [contender.configuration for contender in pair[:: -1 if self._count(pair[0]) % 2 else 1]]

    @property
    def is_confirmed(self) -> bool:
        return bool(self._finalists) and not self._turn

    def ranking(self) -> Ranking:
        """Until the finals are decided, it starts with the leader. There must be a finalist."""
        winner, test = self._leader, None
        if self.is_confirmed and not self._has_front:
            winner, test = self._first_choice, self._baseline_test
        is_kept = self.is_confirmed and not self._has_front and not test
        if test and not test.is_won and self._baseline and not self._is_out(self._baseline):
            winner, is_kept = self._baseline, True
        others = (
            self._settings.limits.checked(self._entrant(other), self._contexts.workloads)
            for other in self._contenders
            if self._count(other) and not self._has_failed(other) and other not in (winner, self._baseline)
        )
        ranked = sorted(others, key=lambda other: (bool(other.failure), self._settings.sign * other.value))
        ranking = self._ranking_of([self._entrant(winner), *ranked])
        if not self._baseline:
            return ranking
        usual = self._entrant(self._baseline)
        return replace(
            ranking,
            baseline=usual,
            change=test.change if test else None,
            margin=test.margin if test else None,
            keeps_baseline=is_kept,
            baseline_breaks=self._settings.limits.broken_by(usual, self._contexts.workloads),
        )

    def findings(self) -> dict[str, Any]:
        """The status's fields `best`, `front` and `nearest`."""
        if not self._finalists:
            working = [contender for contender in self._contenders if not self._has_failed(contender)]
            tested = [
                contender for contender in working if not contender.shortfall
            ]  # they broke a limit only in the finals
            nearest = self._entry([*tested, *working][0], bool(tested)) if working else None
            return {"best": None, "front": [], "nearest": nearest}
        return {
            "best": best_entry(self.ranking(), self._settings.baseline, self.is_confirmed),
            "front": [self._entry(contender, self.is_confirmed) for contender in self._front]
            if self._has_front
            else [],
            "nearest": None,
        }

    @cached_property
    def _baseline(self) -> Contender | None:
        """None if there is none, or it does not work."""
        usual = self._settings.baseline
        found = (contender for contender in self._contenders if contender.configuration == usual)
        return (
            next((contender for contender in found if not self._has_failed(contender)), None)
            if usual
            else None
        )

    @cached_property
    def _finalists(self) -> list[Contender]:
        """One that fails or breaks a limit on being measured again gives its place to the next."""
        left = (contender for contender in self._contenders if not self._is_out(contender))
        if not self._has_front:
            return list(islice(left, _FINALISTS))
        if not (everyone := list(left)):
            return []
        front = pareto_front(np.array([contender.costs for contender in everyone]))
        return [everyone[place] for place in spread(front, _MOST_OF_A_FRONT)]

    @property
    def _leader(self) -> Contender:
        """While the finals go on: by the fresh runs of each that has had any."""
        if self._has_front:
            return self._front[0]
        usual = [self._baseline] if self._baseline and not self._is_out(self._baseline) else []
        entered = [*self._finalists, *usual]
        if not any(map(self._count, entered)):
            return entered[0]
        return min(entered, key=lambda contender: self._settings.sign * self._entrant(contender).value)

    @cached_property
    def _first_choice(self) -> Contender:
        """The best by its first turns, or the leader if that has fewer changes and may be as good."""
        sign, metric = self._settings.sign, self._settings.metric

        def runs(contender: Contender) -> list[float]:
            return self._runs(contender, metric)[: self._turns]

        best = min(self._finalists, key=lambda contender: sign * statistics.median(runs(contender)))

        def is_as_good(contender: Contender) -> bool:
            change, margin = relative_change(runs(contender), runs(best))
            return contender is not self._baseline and sign * change <= max(
                LEAST_TOLERANCE, min(margin or 0, MOST_TOLERANCE)
            )

        if best is self._baseline:
            return best
        simplest = self._finalists[0]  # whose changes the search has reduced
        is_simpler = simplest.changes < best.changes and is_as_good(simplest)
        return simplest if is_simpler else best

    @cached_property
    def _baseline_test(self) -> BaselineTest | None:
        """Unless the first turns are clear, only further ones count, since the first choice won those."""
        if self._has_front or not self._baseline or self._first_choice is self._baseline:
            return None
        sign, metric, turns = self._settings.sign, self._settings.metric, self._turns
        ours, theirs = self._runs(self._first_choice, metric), self._runs(self._baseline, metric)
        change, margin = relative_change(ours[:turns], theirs[:turns])
        places = (
            self._entered_at[sorted_values(contender.configuration)]
            for contender in (self._first_choice, self._baseline)
        )
        is_paired = abs(operator.sub(*places)) <= _FINALISTS  # unless one has entered late
        if margin is None or (is_paired and abs(change) >= _CLEAR * margin):
            return BaselineTest(change, margin, sign * change < 0)
        later = len(ours) - turns
        if not later or later % turns or len(theirs) < len(ours):
            is_won = is_paired and -sign * change > _SIGNIFICANT * margin
            return BaselineTest(change, margin, is_won and self._is_over, is_open=not self._is_over)
        change, margin = relative_change(ours[turns:], theirs[-later:])
        is_won = -sign * change > (margin or 0)
        may_win = not is_won and sign * change < 0 and later < _MOST_RETESTS * turns
        return BaselineTest(change, margin, is_won, may_win and not self._is_over)

    @cached_property
    def _front(self) -> list[Contender]:
        """In the order of the first metric."""
        if not self.is_confirmed:
            return self._finalists
        entered = [*filter(None, [self._baseline]), *self._finalists]
        entered = [contender for contender in entered if not self._is_out(contender)]
        costs = [list(self._fresh_costs(contender)) for contender in entered]
        return [entered[place] for place in pareto_front(np.array(costs))]

    def _fresh_costs(self, contender: Contender) -> Iterator[float]:
        for metric, goal in self._settings.goals.items():
            yield statistics.median(self._runs(contender, metric)) * cost_sign(goal)

    def _ranking_of(self, entrants: list[Entrant]) -> Ranking:
        settings, metric = self._settings, self._settings.metric
        return Ranking(
            metric,
            settings.goals[metric],
            entrants,
            workloads=settings.workloads,
            bests=list(self._contexts.bests.get(metric, ())),
            of_search=True,
        )

    def _entry(self, contender: Contender, is_confirmed: bool) -> dict[str, Any]:
        return entry(self._entrant(contender), self._ranking_of([]), self._settings.baseline, is_confirmed)

    def _entrant(self, contender: Contender) -> Entrant:
        """With its fresh runs, or until it has had one, with those of the search."""
        fresh = self._fresh.get(sorted_values(contender.configuration))
        return reduce(Entrant.plus, fresh) if fresh else contender.entrant

    def _runs(self, contender: Contender, metric: str) -> list[float]:
        return self._entrant(contender).metrics[metric]

    def _count(self, contender: Contender) -> int:
        return len(self._fresh.get(sorted_values(contender.configuration), ()))

    def _has_failed(self, contender: Contender) -> bool:
        return any(run.failure for run in self._fresh.get(sorted_values(contender.configuration), ()))

    def _is_out(self, contender: Contender) -> bool:
        """Whether it has failed, or breaks a limit: by its fresh runs, once it has had them."""
        if self._has_failed(contender):
            return True
        if self._count(contender) < self._turns:
            return contender.shortfall > 0
        return bool(self._settings.limits.broken_by(self._entrant(contender), self._contexts.workloads))
