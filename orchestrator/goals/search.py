"""`mode = "search"`."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from inventory.spaces.options import Configuration
from orchestrator.goals.goal import Goal, RoundPlan
from orchestrator.goals.snapshot import Assessment, Counts, Snapshot
from orchestrator.records import Entrant, State

_USUAL_LIMIT = 50  # configurations, if the file sets no limit
_FINALISTS = 3
_TIME_TO_CONFIRM = 0.15  # of `max_time`


class SearchGoal(Goal):
    """Looks for the best configuration up to a limit, and then confirms the best few.

    They lead partly by chance, so only their fresh runs decide between them.
    """

    confirms = True
    headlines: ClassVar[Mapping[State, str]] = {
        State.BUDGET: "the time ran out before the best was confirmed"
    }

    @property
    def limit(self) -> float:
        return _USUAL_LIMIT if self.settings.is_unlimited else super().limit

    def room(self, counts: Counts) -> float:
        is_late = counts.time_left < _TIME_TO_CONFIRM * (self.settings.max_time or 0)
        return 0 if is_late and counts.measured else super().room(counts)

    def next_round(self, snapshot: Snapshot, assessment: Assessment) -> RoundPlan:
        return self._first_round(snapshot) or RoundPlan(
            1 + snapshot.counts.measured // 50, 1.0, seeks_best=True
        )

    def to_confirm(self, snapshot: Snapshot) -> Sequence[Configuration]:
        return [leader.configuration for leader, fresh in reversed(self._finalists(snapshot)) if not fresh]

    def verdict(self, snapshot: Snapshot, assessment: Assessment) -> State | None:
        state = super().verdict(snapshot, assessment)
        return State.FOUND if state and (best := self.best(snapshot)) and best["confirmed"] else state

    def best(self, snapshot: Snapshot) -> dict[str, Any] | None:
        if not (finalists := self._finalists(snapshot)):
            return None
        confirmed = [fresh for _, fresh in finalists if fresh]
        is_confirmed = len(confirmed) == len(finalists)
        winner = self._ranked(confirmed)[0] if is_confirmed else finalists[0][0]
        return {
            "configuration": winner.configuration,
            "metric": self.settings.metric,
            "value": winner.value,
            "range": [min(winner.runs), max(winner.runs)],
            "runs": len(winner.runs),
            "confirmed": is_confirmed,
        }

    def _finalists(self, snapshot: Snapshot) -> list[tuple[Entrant, Entrant | None]]:
        """The best first, each with its fresh runs if those are complete.

        One that fails on being measured again gives its place to the next.
        """
        failed = [one.configuration for one in snapshot.confirmations if one.failure]
        done = [one for one in snapshot.confirmations if one.is_done]
        leaders = self._ranked(one for one in snapshot.leaders if one.configuration not in failed)
        return [
            (leader, next((one for one in done if one.configuration == leader.configuration), None))
            for leader in leaders[:_FINALISTS]
        ]
