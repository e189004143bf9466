"""Confirming the best configurations by measuring them in turns, with the user's baseline among them."""

import random
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from inventory.spaces.options import Configuration
from learners.timings.comparison import relative_change
from orchestrator.records import Result
from orchestrator.wording import percent

_WIDE = 0.2  # a margin from which an interval is too lopsided to be written with ±


@dataclass(frozen=True)
class Entrant:
    configuration: Configuration
    runs: list[float]
    failure: str = ""

    @property
    def value(self) -> float:
        return statistics.median(self.runs)


@dataclass(frozen=True)
class Outcome:
    metric: str
    standings: list[Entrant]  # the winner first, and those that failed last
    baseline: Entrant | None = None
    change: float | None = None  # of the winner, as a share of the baseline
    margin: float | None = None  # of its 95% interval
    notes: list[str] = field(default_factory=list)  # reasons to trust it less

    @property
    def verdict(self) -> str:
        if self.standings[0].failure:
            return "Every one of them failed when it was measured."
        if self.baseline is None:
            return "To compare it with what you use today, add [baseline] to the campaign file."
        if self.baseline.failure:
            return f"The baseline could not be compared: it {self.baseline.failure}."
        if self.change is None:
            return "The baseline itself is the first choice."
        return self._comparison(self.change)

    def _comparison(self, change: float) -> str:
        size, margin, way = abs(change), self.margin or 0, "less" if change < 0 else "more"
        amount, is_wide = percent(round(size, 3)), margin >= _WIDE
        if self.margin is not None and not is_wide:
            amount += f" ± {percent(round(margin, 3))}"
        said = f"{amount} {way} {self.metric}"
        if size <= margin:
            why = "their runs vary too much" if is_wide else said
            return f"The first choice cannot be told from the baseline: {why}."
        verb = "takes" if self.metric in ("time", "cpu") else "has"
        least = f": with 95% confidence, at least {percent(round(size - margin, 3))} {way}" * is_wide
        return f"The first choice {verb} {said} than the baseline{least}."


class Contest:
    """`measure` makes one run. Each turn runs every configuration once, in a new order."""

    def __init__(
        self, measure: Callable[[Configuration], Result], metric: str, goal: str, turns: int
    ) -> None:
        self._measure, self._metric, self._turns = measure, metric, turns
        self._sign, self._rng = -1 if goal == "max" else 1, random.Random(0)

    def hold(self, configurations: Sequence[Configuration], baseline: Configuration | None) -> Outcome:
        """The winner has won partly by luck, so it is compared with the baseline on new runs alone."""
        standings = self._race(
            [*configurations, *([baseline] if baseline and baseline not in configurations else [])]
        )
        usual = next((one for one in standings if one.configuration == baseline), None)
        ranked = sorted(standings[: len(configurations)], key=self._rank)
        notes = ["It takes more turns to tell the first choice from the runner-up."] * _are_tied(ranked)
        if usual is None or usual is ranked[0] or usual.failure or ranked[0].failure:
            return Outcome(self._metric, ranked, usual, notes=notes)
        winner, usual = self._race([ranked[0].configuration, usual.configuration])
        if winner.failure:
            rest = [one.configuration for one in ranked[1:] if not one.failure]
            outcome = self.hold(rest, baseline) if rest else Outcome(self._metric, [], usual)
            return replace(
                outcome, standings=[*outcome.standings, winner, *(one for one in ranked if one.failure)]
            )
        if usual.failure:
            return Outcome(self._metric, ranked, usual, notes=notes)
        if any(self._rank(one) < self._rank(winner) for one in ranked[1:]):
            notes.append("The first choice won the first turns. Its figures are from the later ones.")
        change, margin = relative_change(winner.runs, usual.runs)
        return Outcome(self._metric, [winner, *ranked[1:]], usual, change, margin, notes)

    def _rank(self, standing: Entrant) -> tuple[bool, float]:
        return bool(standing.failure), 0 if standing.failure else self._sign * standing.value

    def _race(self, configurations: list[Configuration]) -> list[Entrant]:
        standings = [Entrant(one, []) for one in configurations]
        for _ in range(self._turns):
            for place in self._rng.sample(range(len(standings)), len(standings)):
                if (standing := standings[place]).failure:
                    continue
                result = self._measure(standing.configuration)
                if result.status == "ok":
                    standing.runs.append(result.metrics[self._metric])
                else:
                    standings[place] = Entrant(
                        standing.configuration, standing.runs, result.reason or "failed"
                    )
        return standings


def _are_tied(ranked: list[Entrant]) -> bool:
    """The first two. A single turn cannot show it."""
    if len(ranked) < 2 or ranked[1].failure:
        return False
    change, margin = relative_change(ranked[0].runs, ranked[1].runs)
    return margin is not None and abs(change) <= margin
