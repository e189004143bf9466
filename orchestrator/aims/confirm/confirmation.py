"""Ranking configurations by fresh runs: which runs that still needs, and its result."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import Any, NamedTuple

from perfcamp.inventory.metrics import WALL_TIME
from perfcamp.inventory.spaces.options import Configuration, sorted_values
from perfcamp.inventory.spaces.workloads import PLAIN, Workloads
from perfcamp.learners.direction import cost_sign
from perfcamp.learners.timings.comparison import relative_change
from perfcamp.orchestrator.contexts import Contexts
from perfcamp.orchestrator.limits import Limits
from perfcamp.orchestrator.records import Entrant, Ranking


@dataclass(frozen=True)
class Contest:
    """What the candidates are ranked by."""

    metric: str = WALL_TIME.name
    goal: str = "min"
    baseline: Configuration | None = None  # what the winner is compared with
    limits: Limits = field(default_factory=Limits)  # that the winner must keep
    workloads: Workloads = PLAIN  # that it must suit. The configurations then name the first.

    @property
    def sign(self) -> int:
        """Turns the metric into a cost."""
        return cost_sign(self.goal)


class BaselineTest(NamedTuple):
    """How the first choice stands to the baseline."""

    counted: slice  # the turns of the two that the figures come from
    change: float
    margin: float | None
    is_open: bool = False  # it needs another turn
    prefers_baseline: bool = False


class Confirmation:
    """The state of a confirmation, from its runs alone. Each of `runs` is one run.

    A turn runs each finalist and the baseline once in each context, in a new order. A finalist drops out if
    it fails, or if the medians of its runs break a limit. The first choice has won partly by chance, so it
    meets the baseline in further turns, and only those count in the figures of the two.
    """

    def __init__(
        self,
        contest: Contest,
        contexts: Contexts,
        candidates: Sequence[Configuration],
        turns: int,
        runs: Sequence[Entrant],
    ) -> None:
        self._contest, self._contexts, self._candidates = contest, contexts, candidates
        self._turns, self._single_runs = turns, runs
        self._fresh: dict[tuple[Any, ...], list[Entrant]] = {}  # a folded run for each turn
        self._entered_at: dict[tuple[Any, ...], int] = {}
        for place, run in enumerate(contexts.entrants(runs)):
            if run.is_done:
                self._entered_at.setdefault(sorted_values(run.configuration), place)
                self._fresh.setdefault(sorted_values(run.configuration), []).append(run)

    @property
    def next_turn(self) -> list[Configuration]:
        """The runs to make next. Empty at the end."""
        return self._contexts.lacking(self._turn, self._single_runs)

    @property
    def is_confirmed(self) -> bool:
        return bool(self._finalists) and not self._turn

    def first_turns(self, configuration: Configuration) -> Entrant:
        """With the runs of the turns that all finalists have had."""
        return reduce(Entrant.plus, self._turns_of(configuration)[: self._turns])

    def ranking(self) -> Ranking:
        """The winner first, and last those that have dropped out."""
        contest, winner = self._contest, self._winner
        test = self._baseline_test if self.is_confirmed else None

        def with_figures(configuration: Configuration) -> Entrant:
            if test and configuration in (self._first_choice, contest.baseline):
                return reduce(Entrant.plus, self._turns_of(configuration)[test.counted])
            return self._entrant(configuration)

        others = [
            self._dropped(candidate) or with_figures(candidate)
            for candidate in self._ranked_candidates
            if candidate != winner
        ]
        others.sort(key=lambda other: (1, 0) if other.failure else (0, contest.sign * other.value))
        entrants = [with_figures(winner), *others] if winner is not None else others
        ranking = Ranking(contest.metric, contest.goal, entrants)
        if not contest.workloads.is_plain:
            bests = list(self._contexts.bests[contest.metric])
            ranking = replace(ranking, workloads=contest.workloads, bests=bests)
        if contest.baseline is None:
            return ranking
        if (usual := with_figures(contest.baseline)).failure:
            return replace(ranking, baseline=usual)
        return replace(
            ranking,
            baseline=usual,
            change=test.change if test else None,
            margin=test.margin if test else None,
            keeps_baseline=self.is_confirmed and winner == contest.baseline,
            baseline_breaks=contest.limits.broken_by(usual, contest.workloads, usual),
        )

    # A search decides these in its own way

    @cached_property
    def _finalists(self) -> list[Configuration]:
        return [candidate for candidate in self._candidates if not self._is_out(candidate)]

    @cached_property
    def _first_choice(self) -> Configuration:
        """The best by its first turns."""
        return min(
            self._finalists, key=lambda finalist: self._contest.sign * self.first_turns(finalist).value
        )

    @property
    def _winner(self) -> Configuration | None:
        if not self._finalists:
            return None
        test = self._baseline_test
        return self._baseline if test and test.prefers_baseline else self._first_choice

    @property
    def _ranked_candidates(self) -> list[Configuration]:
        return [candidate for candidate in self._candidates if self._turns_of(candidate)]

    @cached_property
    def _baseline_test(self) -> BaselineTest | None:
        """None if there is no baseline that works, or if that is the first choice."""
        if self._baseline is None or self._first_choice == self._baseline:
            return None
        ours, theirs = self._entrant(self._first_choice).runs, self._entrant(self._baseline).runs
        later = len(ours) - self._turns
        if later < self._turns or len(theirs) < len(ours):
            first = slice(self._turns)
            return BaselineTest(first, *relative_change(ours[first], theirs[first]), is_open=True)
        further = slice(-later, None)
        return BaselineTest(further, *relative_change(ours[further], theirs[further]))

    def _entrant(self, configuration: Configuration) -> Entrant:
        return reduce(Entrant.plus, self._turns_of(configuration))

    def _is_out(self, configuration: Configuration) -> bool:
        return bool(self._dropped(configuration))

    # The turns

    @cached_property
    def _turn(self) -> list[Configuration]:
        if not self._finalists:
            return []
        entered = list(self._finalists)
        if self._baseline is not None and self._baseline not in entered:
            entered.append(self._baseline)
        if (fewest := min(len(self._turns_of(configuration)) for configuration in entered)) < self._turns:
            random.Random(fewest).shuffle(entered)
            return [
                configuration for configuration in entered if len(self._turns_of(configuration)) == fewest
            ]
        if self._baseline is None or not (self._baseline_test and self._baseline_test.is_open):
            return []
        pair = [self._first_choice, self._baseline]
        ours, theirs = (len(self._turns_of(configuration)) for configuration in pair)
        if theirs < ours:
            return [self._baseline]
        return pair[::-1] if ours % 2 else pair

    @cached_property
    def _baseline(self) -> Configuration | None:
        """None if there is none, or it has failed."""
        usual = self._contest.baseline
        return None if usual is None or self._has_failed(usual) else usual

    def _turns_of(self, configuration: Configuration) -> list[Entrant]:
        return self._fresh.get(sorted_values(configuration), [])

    def _dropped(self, configuration: Configuration) -> Entrant | None:
        """With its failure, if it has failed, or has broken a limit in its first or its further turns."""
        if self._has_failed(configuration):
            return self._entrant(configuration)
        turns, contest = self._turns_of(configuration), self._contest
        parts = (part for part in (turns[: self._turns], turns[self._turns :]) if len(part) >= self._turns)
        usual = self._turns_of(self._baseline) if self._baseline is not None else []
        if contest.limits.are_relative and self._baseline is not None and len(usual) < self._turns:
            return None  # the limits are not known yet
        for part in parts:
            against = part if configuration == self._baseline else usual[: self._turns]
            entrant, baseline = reduce(Entrant.plus, part), reduce(Entrant.plus, against) if against else None
            if (checked := contest.limits.checked(entrant, contest.workloads, baseline)).failure:
                return checked
        return None

    def _has_failed(self, configuration: Configuration) -> bool:
        return any(run.failure for run in self._turns_of(configuration))
