"""`perfcamp best --confirm` with several workloads."""

import statistics
from collections.abc import Sequence
from dataclasses import replace

from perfcamp.inventory.spaces.options import Configuration
from perfcamp.orchestrator.aims.confirm.across import Across
from perfcamp.orchestrator.aims.confirm.turns import Contest, Turns
from perfcamp.orchestrator.records import Entrant, Ranking


class TurnsAcross(Turns):
    """A turn runs each candidate on every workload, and the first turns also each workload's own best there.

    Those first turns give the figures that losses are measured against.
    """

    def __init__(
        self,
        contest: Contest,
        candidates: Sequence[Configuration],
        turns: int,
        own_bests: Sequence[Configuration],
    ) -> None:
        super().__init__(contest, candidates, turns)
        assert contest.workloads
        self._workloads = contest.workloads
        self._entered = [*candidates, *filter(None, [contest.baseline])]
        self._own_bests = [one for one in own_bests if self._workloads.on_first(one) not in self._entered]

    def next_turn(self, runs: Sequence[Entrant]) -> Sequence[Configuration]:
        across = self._across(runs)
        turn = self._folding(across).next_turn(self._folded(across, runs))
        others = [
            one
            for one in self._own_bests
            if len(own := [run for run in runs if run.configuration == one]) < self._turns
            and not any(run.failure for run in own)
        ]
        planned = [*across.lacking(turn, runs), *others] if turn else []
        return sorted(planned, key=lambda one: self._workloads.place_of(one) or 0)

    def ranking(self, runs: Sequence[Entrant]) -> Ranking:
        across, workloads = self._across(runs), self._workloads
        ranking = self._folding(across).ranking(self._folded(across, runs))
        return replace(ranking, workloads=workloads, bests=list(across.bests[self.contest.metric]))

    def _folding(self, across: Across) -> Turns:
        contest = replace(self.contest, limits=across.limits(self.contest.limits))
        return Turns(contest, self._candidates, self._turns)

    def _folded(self, across: Across, runs: Sequence[Entrant]) -> list[Entrant]:
        return across.entrants(
            [run for run in runs if self._workloads.on_first(run.configuration) in self._entered]
        )

    def _across(self, runs: Sequence[Entrant]) -> Across:
        bests = [
            self._best([run for run in runs if self._workloads.place_of(run.configuration) == place])
            for place in range(len(self._workloads.cases))
        ]
        return Across(self._workloads, {self.contest.metric: self.contest.goal}, {self.contest.metric: bests})

    def _best(self, runs: Sequence[Entrant]) -> float:
        """Of one workload's runs: the best median that keeps the limits, or else the best."""
        groups: dict[str, list[Entrant]] = {}
        for run in (one for one in runs if one.runs):
            groups.setdefault(repr(sorted(run.configuration.items())), []).append(run)
        limits, found = self.contest.limits, []
        for first in (own[: self._turns] for own in groups.values()):
            limited = {
                name: [value for run in first for value in run.limited[name]] for name in limits.metrics
            }
            value = statistics.median(value for run in first for value in run.runs)
            found.append(limits.checked(Entrant(first[0].configuration, [value], limited=limited)))
        kept = [one.value for one in found if not one.failure] or [one.value for one in found] or [1.0]
        return min(kept, key=lambda value: self.contest.sign * value)
