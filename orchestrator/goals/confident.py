"""`rule = "confident"`, the default."""

import math
from collections.abc import Mapping
from typing import ClassVar

from learners.acquisition.sizes import round_size
from orchestrator.goals.goal import Goal, RoundPlan, worst
from orchestrator.goals.snapshot import Assessment, Snapshot
from orchestrator.records import State

_MANY_ROWS = 80  # from which a fit is dear enough to make rounds larger while the target is far off


class ConfidentGoal(Goal):
    """Ends when a 95% upper bound on the true error meets the target. docs/stopping.md has the method."""

    has_target = True
    audits = True
    headlines: ClassVar[Mapping[State, str]] = {State.MET: "the bound on its error meets the target"}
    claim = "The model is within its target of {target} on average, with 95% confidence."

    def error(self, snapshot: Snapshot, assessment: Assessment) -> float | None:
        """The bound if the jobs that are out turn out like the others. The planner then waits for them."""
        bound, in_order = worst(one.bound for one in assessment.audits), assessment.accuracy.error_bound
        if bound is None or not (snapshot.is_complete or self.is_at_limit(snapshot)):
            return bound
        return in_order and max(bound, in_order)  # with jobs cut short, both ways of counting must agree

    def next_round(self, snapshot: Snapshot, assessment: Assessment) -> RoundPlan:
        if first := self._first_round(snapshot):
            return first
        audits, target, measured = assessment.audits, self.settings.target, snapshot.counts.measured
        size = round_size(measured)
        if not audits:
            return RoundPlan(size)
        share = max(audit.active_share(target) for audit in audits) if self.settings.sampling.chooses else 0.0
        if measured >= _MANY_ROWS:
            more = self._more_needed(assessment, snapshot.rows, noise_floor=0) or math.inf
            size = max(size, int(min(more / 4, measured)))
        if not share:  # the model is good enough, so the round is only as large as the bound needs
            size = max(size // 3, *(audit.still_needed(target, size) or size for audit in audits))
        return RoundPlan(size, share)

    def forecast(self, snapshot: Snapshot, assessment: Assessment) -> int | None:
        more = self._more_needed(
            assessment, assessment.rows, assessment.noise.floor if assessment.noise else 0
        )
        if more is None or assessment.accuracy.failing:  # regions that fail are kept out of from now on
            return more
        return math.ceil(more * snapshot.counts.settled / max(snapshot.counts.measured, 1))

    def _more_needed(self, assessment: Assessment, rows: int, noise_floor: float) -> int | None:
        """Configurations that work, for the metric that needs most."""
        forecasts = [one.forecast(self.settings.target, rows, noise_floor) for one in assessment.audits]
        return None if None in forecasts else max(filter(None, forecasts), default=None)
