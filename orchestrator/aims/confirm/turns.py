"""Which configuration a confirmation runs next, and its ranking, from its runs alone."""

import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce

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


class _TurnNeededError(Exception):
    """The runs so far end here, and these configurations are next."""

    def __init__(self, turn: list[Configuration]) -> None:
        self.turn = turn


class Turns:
    """Ranks given configurations by fresh runs, and compares the first with a baseline.

    Each turn runs every configuration once, in a new order. The first has won partly by chance, so it meets
    the baseline in further turns, and only those count in the comparison. A candidate drops out if the
    medians of these runs break a limit.

    A turn covers every workload. `own_bests` are the best configurations of single workloads. They take part
    in the first turns, to give the figures that losses are measured against.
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
        try:
            self.ranking(runs)
        except _TurnNeededError as needed:
            others = [best for best in self._own_bests if self._needs_a_run(best, runs)]
            planned = [*self._contexts(runs).lacking(needed.turn, runs), *others]
            return sorted(planned, key=lambda planned: self.contest.workloads.place_of(planned) or 0)
        return ()

    def ranking(self, runs: Sequence[Entrant]) -> Ranking:
        """The result, from all the runs that `next_turn` has asked for."""
        contest, contexts = self.contest, self._contexts(runs)
        folded = contexts.entrants([run for run in runs if self._is_entered(run.configuration)])
        ranking = self._rank_all(self._candidates, iter(folded), random.Random(0))
        if (usual := ranking.baseline) and not usual.failure:
            ranking = replace(
                ranking,
                keeps_baseline=ranking.entrants[0].configuration == usual.configuration,
                baseline_breaks=contest.limits.broken_by(usual, contest.workloads),
            )
        if contest.workloads.is_plain:
            return ranking
        return replace(ranking, workloads=contest.workloads, bests=list(contexts.bests[contest.metric]))

    def _is_entered(self, configuration: Configuration) -> bool:
        return self.contest.workloads.on_first(configuration) in self._entered

    def _needs_a_run(self, own_best: Configuration, runs: Sequence[Entrant]) -> bool:
        made = [run for run in runs if run.configuration == own_best]
        return len(made) < self._turns and not any(run.failure for run in made)

    def _contexts(self, runs: Sequence[Entrant]) -> Contexts:
        workloads, metric = self.contest.workloads, self.contest.metric
        bests = [
            self._best([run for run in runs if workloads.place_of(run.configuration) == place])
            for place in range(len(workloads.cases))
        ]
        return Contexts(workloads, {metric: self.contest.goal}, {metric: bests})

    def _best(self, runs: Sequence[Entrant]) -> float:
        """Of one workload's runs: the best median that keeps the limits, or else the best."""
        groups: dict[object, list[Entrant]] = {}
        for run in runs:
            if run.runs:
                groups.setdefault(sorted_values(run.configuration), []).append(run)
        found = [reduce(Entrant.plus, group[: self._turns]) for group in groups.values()]
        kept = [entrant for entrant in found if not self.contest.limits.broken_by(entrant, PLAIN)]
        values = (entrant.value for entrant in kept or found)
        return min(values, key=lambda value: self.contest.sign * value, default=1.0)

    def _rank_all(
        self, candidates: list[Configuration], runs: Iterator[Entrant], rng: random.Random
    ) -> Ranking:
        baseline, metric = self.contest.baseline, self.contest.metric
        goal = self.contest.goal
        entrants = self._take_turns(
            [*candidates, baseline] if baseline and baseline not in candidates else candidates, runs, rng
        )
        usual = next((entrant for entrant in entrants if entrant.configuration == baseline), None)
        ranked = self._ranked(map(self._checked, entrants[: len(candidates)]))
        notes = ["The best two are too close to tell apart. Raise --turns."] if _are_tied(ranked) else []
        if usual is None or usual is ranked[0] or usual.failure or ranked[0].failure:
            return Ranking(metric, goal, ranked, usual, notes=notes)
        winner, usual = self._take_turns([ranked[0].configuration, usual.configuration], runs, rng)
        if (winner := self._checked(winner)).failure:
            rest = [entrant.configuration for entrant in ranked[1:] if not entrant.failure]
            others = self._rank_all(rest, runs, rng) if rest else Ranking(metric, goal, [], usual)
            return replace(
                others,
                entrants=[*others.entrants, winner, *(entrant for entrant in ranked if entrant.failure)],
            )
        if usual.failure:
            return Ranking(metric, goal, ranked, usual, notes=notes)
        if any(self._rank(entrant) < self._rank(winner) for entrant in ranked[1:]):
            notes.append(
                f"Ranked by {self._turns} runs each. The winner's {metric} is from {self._turns} further "
                "runs, so that luck does not flatter it."
            )
        change, margin = relative_change(winner.runs, usual.runs)
        return Ranking(metric, goal, [winner, *ranked[1:]], usual, change, margin, notes)

    def _checked(self, entrant: Entrant) -> Entrant:
        return self.contest.limits.checked(entrant, self.contest.workloads)

    def _ranked(self, entrants: Iterable[Entrant]) -> list[Entrant]:
        """The best first, and those that failed last. Equals keep their order."""
        return sorted(entrants, key=self._rank)

    def _rank(self, entrant: Entrant) -> tuple[bool, float]:
        return bool(entrant.failure), 0 if entrant.failure else self.contest.sign * entrant.value

    def _take_turns(
        self, configurations: list[Configuration], runs: Iterator[Entrant], rng: random.Random
    ) -> list[Entrant]:
        """Each configuration with its runs of all turns. One that fails has no further turn."""
        entrants = [Entrant(configuration, []) for configuration in configurations]
        for _ in range(self._turns):
            order = rng.sample(range(len(entrants)), len(entrants))
            for place in (turn := [place for place in order if not entrants[place].failure]):
                if (run := next(runs, None)) is None:
                    raise _TurnNeededError([configurations[later] for later in turn[turn.index(place) :]])
                entrants[place] = entrants[place].plus(run)
        return entrants


def _are_tied(ranked: list[Entrant]) -> bool:
    """The first two. A single turn cannot show it."""
    if len(ranked) < 2 or ranked[1].failure:
        return False
    change, margin = relative_change(ranked[0].runs, ranked[1].runs)
    return margin is not None and abs(change) <= margin
