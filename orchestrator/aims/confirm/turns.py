"""Which configuration a confirmation runs next, and its ranking, from its runs alone."""

import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from perfcamp.inventory.spaces.options import Configuration
from perfcamp.inventory.spaces.workloads import Workloads
from perfcamp.learners.direction import cost_sign
from perfcamp.learners.timings.comparison import relative_change
from perfcamp.orchestrator.aims.confirm.limits import Limits
from perfcamp.orchestrator.records import Entrant, Ranking


@dataclass(frozen=True)
class Contest:
    """What the candidates are ranked by."""

    metric: str = "time"
    goal: str = "min"
    baseline: Configuration | None = None  # what the winner is compared with
    limits: Limits = field(default_factory=Limits)  # that the winner must keep
    workloads: Workloads | None = None  # that it must suit. The configurations then name the first.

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
    """

    def __init__(
        self,
        contest: Contest,
        candidates: Sequence[Configuration],
        turns: int,
    ) -> None:
        self.contest, self._candidates, self._turns = contest, list(candidates), turns

    def next_turn(self, runs: Sequence[Entrant]) -> Sequence[Configuration]:
        """Empty at the end. Each of `runs` is one run."""
        try:
            self.ranking(runs)
        except _TurnNeededError as needed:
            return needed.turn
        return ()

    def ranking(self, runs: Sequence[Entrant]) -> Ranking:
        """The result, from all the runs that `next_turn` has asked for."""
        return self._rank_all(self._candidates, iter(runs), random.Random(0))

    def _rank_all(
        self, candidates: list[Configuration], runs: Iterator[Entrant], rng: random.Random
    ) -> Ranking:
        baseline, metric = self.contest.baseline, self.contest.metric
        goal = self.contest.goal
        entrants = self._take_turns(
            [*candidates, baseline] if baseline and baseline not in candidates else candidates, runs, rng
        )
        usual = next((one for one in entrants if one.configuration == baseline), None)
        ranked = self._ranked(map(self.contest.limits.checked, entrants[: len(candidates)]))
        notes = ["The best two are too close to tell apart. Raise --turns."] if _are_tied(ranked) else []
        if usual is None or usual is ranked[0] or usual.failure or ranked[0].failure:
            return Ranking(metric, goal, ranked, usual, notes=notes)
        winner, usual = self._take_turns([ranked[0].configuration, usual.configuration], runs, rng)
        if (winner := self.contest.limits.checked(winner)).failure:
            rest = [one.configuration for one in ranked[1:] if not one.failure]
            others = self._rank_all(rest, runs, rng) if rest else Ranking(metric, goal, [], usual)
            return replace(
                others, entrants=[*others.entrants, winner, *(one for one in ranked if one.failure)]
            )
        if usual.failure:
            return Ranking(metric, goal, ranked, usual, notes=notes)
        if any(self._rank(one) < self._rank(winner) for one in ranked[1:]):
            notes.append(
                f"Ranked by {self._turns} runs each. The winner's {metric} is from {self._turns} further "
                "runs, so that luck does not flatter it."
            )
        change, margin = relative_change(winner.runs, usual.runs)
        return Ranking(metric, goal, [winner, *ranked[1:]], usual, change, margin, notes)

    def _ranked(self, entrants: Iterable[Entrant]) -> list[Entrant]:
        """The best first, and those that failed last. Equals keep their order."""
        return sorted(entrants, key=self._rank)

    def _rank(self, entrant: Entrant) -> tuple[bool, float]:
        return bool(entrant.failure), 0 if entrant.failure else self.contest.sign * entrant.value

    def _take_turns(
        self, configurations: list[Configuration], runs: Iterator[Entrant], rng: random.Random
    ) -> list[Entrant]:
        """Each configuration with its runs of all turns. One that fails has no further turn."""
        entrants = [
            Entrant(one, [], limited={name: [] for name in self.contest.limits.metrics})
            for one in configurations
        ]
        for _ in range(self._turns):
            order = rng.sample(range(len(entrants)), len(entrants))
            for place in (turn := [place for place in order if not entrants[place].failure]):
                if (run := next(runs, None)) is None:
                    raise _TurnNeededError([configurations[one] for one in turn[turn.index(place) :]])
                before = entrants[place]
                limited = {name: own + run.limited.get(name, []) for name, own in before.limited.items()}
                entrants[place] = Entrant(
                    before.configuration, before.runs + run.runs, run.failure, True, limited
                )
        return entrants


def _are_tied(ranked: list[Entrant]) -> bool:
    """The first two. A single turn cannot show it."""
    if len(ranked) < 2 or ranked[1].failure:
        return False
    change, margin = relative_change(ranked[0].runs, ranked[1].runs)
    return margin is not None and abs(change) <= margin
