"""The confirmation of given configurations, with what only `best --confirm` needs."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

from perfcamp.inventory.spaces.options import Configuration, sorted_values
from perfcamp.inventory.spaces.workloads import PLAIN
from perfcamp.learners.timings.comparison import relative_change
from perfcamp.orchestrator.aims.confirm.confirmation import Confirmation, Contest
from perfcamp.orchestrator.contexts import Contexts
from perfcamp.orchestrator.records import Entrant, Ranking


class Turns:
    """Gives each candidate `turns` turns.

    `own_bests` are the best configurations of single workloads. They take part in the first turns, to give
    the figures that losses are measured against.
    """

    def __init__(
        self,
        contest: Contest,
        candidates: Sequence[Configuration],
        turns: int,
        own_bests: Sequence[Configuration] = (),
    ) -> None:
        self.contest, self._candidates, self._turns = contest, list(candidates), turns
        self._entered = [*candidates, *filter(None, [contest.baseline])]
        self._own_bests = [best for best in own_bests if not self._is_entered(best)]

    def next_turn(self, runs: Sequence[Entrant]) -> Sequence[Configuration]:
        """Empty at the end. Each of `runs` is one run."""
        if not (turn := self._confirmation(runs).next_turn):
            return ()
        planned = [*turn, *(best for best in self._own_bests if self._needs_a_run(best, runs))]
        return sorted(planned, key=lambda configuration: self.contest.workloads.place_of(configuration) or 0)

    def ranking(self, runs: Sequence[Entrant]) -> Ranking:
        """The result, from all the runs that `next_turn` has asked for."""
        confirmation = self._confirmation(runs)
        ranking, notes = confirmation.ranking(), []
        winner, *others = ranking.entrants
        if not (others := [other for other in others if not other.failure]):
            return ranking
        first_two = (confirmation.first_turns(entrant.configuration).runs for entrant in (winner, others[0]))
        change, margin = relative_change(*first_two)
        if margin is not None and abs(change) <= margin:
            notes.append("The best two are too close to tell apart. Raise --turns.")
        if self.contest.sign * others[0].value < self.contest.sign * winner.value:
            notes.append(
                f"Ranked by {self._turns} runs each. The winner's {ranking.metric} is from {self._turns} "
                "further runs, so that luck does not flatter it."
            )
        return replace(ranking, notes=notes)

    def _confirmation(self, runs: Sequence[Entrant]) -> Confirmation:
        workloads, metric = self.contest.workloads, self.contest.metric
        bests = [
            self._best([run for run in runs if workloads.place_of(run.configuration) == place])
            for place in range(len(workloads.cases))
        ]
        contexts = Contexts(workloads, {metric: self.contest.goal}, {metric: bests})
        entered = [run for run in runs if self._is_entered(run.configuration)]
        return Confirmation(self.contest, contexts, self._candidates, self._turns, entered)

    def _is_entered(self, configuration: Configuration) -> bool:
        return self.contest.workloads.on_first(configuration) in self._entered

    def _needs_a_run(self, own_best: Configuration, runs: Sequence[Entrant]) -> bool:
        made = [run for run in runs if run.configuration == own_best]
        return len(made) < self._turns and not any(run.failure for run in made)

    def _best(self, runs: Sequence[Entrant]) -> float:
        """Of one workload's runs: the best median that keeps the limits, or else the best."""
        groups: dict[object, list[Entrant]] = {}
        for run in runs:
            if run.runs:
                groups.setdefault(sorted_values(run.configuration), []).append(run)
        found = [reduce(Entrant.plus, group[: self._turns]) for group in groups.values()]
        on_first, baseline = self.contest.workloads.on_first, self.contest.baseline
        usual = next((entrant for entrant in found if on_first(entrant.configuration) == baseline), None)
        kept = [entrant for entrant in found if not self.contest.limits.broken_by(entrant, PLAIN, usual)]
        values = (entrant.value for entrant in kept or found)
        return min(values, key=lambda value: self.contest.sign * value, default=1.0)
