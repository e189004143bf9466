"""`rule = "confident"`, the default.

Each round is split between active picks, which improve the model, and uniform draws for the audit, which test
it. The picks get three quarters while the error is above the target. They get half while the audit could not
soon show that the target is met, or more rows are needed to rule out an unseen region. After that there are
no picks, and a round is only as large as the bound needs. `learners.stopping.audit` computes the bound.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from perfcamp.learners.sizes import round_size
from perfcamp.learners.stopping.forecast import smoothed
from perfcamp.orchestrator.aims.description import Description
from perfcamp.orchestrator.aims.model import repeats
from perfcamp.orchestrator.aims.rounds.goal import Goal, Repeat, RoundPlan, worst
from perfcamp.orchestrator.aims.rounds.snapshot import Assessment, Snapshot
from perfcamp.orchestrator.records import State

if TYPE_CHECKING:
    from perfcamp.learners.stopping.allocation import Allocation
    from perfcamp.learners.stopping.audit import Audit

# Times the target. While the error is larger, a surprise is most likely the model's fault, and not noise.
_NEAR = 1.5
_MANY_ROWS = 80  # from which a fit is slow enough to make rounds larger while the target is far off


class ConfidentGoal(Goal[Snapshot]):
    """Ends when a 95% upper bound on the true error meets the target."""

    description = Description(
        has_target=True,
        has_bound=True,
        headlines={State.MET: "the bound on its error meets the target"},
        claim="The model is within its target of {target} on average, with 95% confidence.",
    )
    chooses_repeats = True

    def error(self, snapshot: Snapshot, assessment: Assessment) -> float | None:
        """The bound if the jobs that are out turn out like the others. The planner then waits for them."""
        bound, in_order = worst(audit.bound for audit in assessment.audits), assessment.accuracy.error_bound
        if bound is None or not (snapshot.is_complete or self.is_at_limit(snapshot)):
            return bound
        return in_order and max(bound, in_order)  # with jobs cut short, both ways of counting must agree

    def next_round(self, snapshot: Snapshot, assessment: Assessment) -> RoundPlan:
        if first := self._first_round(snapshot):
            return first
        if not assessment.audits or not (so_far := assessment.runs):
            return self._draws(snapshot, assessment.audits, may_grow=True)
        plans, target = self._allocations(snapshot, assessment), self.settings.target
        audits, wanted = [plan.audit for plan in plans], _most_runs(plans)
        is_near = all(audit.current_error <= _NEAR * target for audit in audits)
        if all(plan.draws == 0 for plan in plans) and (
            only := repeats.for_round(so_far, wanted, target, is_near, 0)
        ):
            return RoundPlan(0, repeats=only)
        plan = self._draws(snapshot, audits, may_grow=not is_near)
        return replace(plan, repeats=repeats.for_round(so_far, wanted, target, is_near, plan.size))

    def last_repeats(self, snapshot: Snapshot, assessment: Assessment) -> Sequence[Repeat]:
        if not (so_far := assessment.runs):
            return ()
        if snapshot.is_complete:
            return repeats.for_whole_space(so_far, self.settings.target)
        plans = self._allocations(snapshot, assessment)
        return repeats.at_limit(so_far, _most_runs(plans)) if plans else ()

    def forecast(self, snapshot: Snapshot, assessment: Assessment) -> int | None:
        audits, floor = assessment.audits, assessment.noise.floor if assessment.noise else 0
        if assessment.runs:
            audits = [plan.audit for plan in self._allocations(snapshot, assessment)]
        if not audits or audits[0].estimate is None:  # the model's own view of its error is too wild a guess
            return None
        more, counts = self._more_needed(audits, assessment.rows, floor) or math.inf, snapshot.counts
        if not assessment.accuracy.failing:  # regions that fail are kept out of from now on
            more *= max(counts.settled, 1) / max(counts.measured, 1)
        more = smoothed(more, snapshot.last_forecast, assessment.rows)
        return None if more == math.inf else math.ceil(more)

    def repeats_left(self, snapshot: Snapshot, assessment: Assessment) -> int:
        so_far = assessment.runs if snapshot.is_complete else None
        return sum(repeats.lacking_in_whole_space(so_far, self.settings.target)) if so_far else 0

    def notes(self, snapshot: Snapshot) -> list[str]:
        counts, so_far = snapshot.counts, snapshot.assessment and snapshot.assessment.runs
        if not (snapshot.is_all_measured and counts.time_left <= 0 and so_far):
            return []
        note = (
            "Every configuration has been run, but `max_time` came before the repeats that their values "
            "need to meet the target. Raise it, and run the campaign again."
        )
        return [note] if snapshot.is_queued or repeats.for_whole_space(so_far, self.settings.target) else []

    def _draws(self, snapshot: Snapshot, audits: "Sequence[Audit]", may_grow: bool) -> RoundPlan:
        target, measured = self.settings.target, snapshot.counts.measured
        size = round_size(measured)
        if not audits:
            return RoundPlan(size)
        share = max(audit.active_share(target) for audit in audits) if self.settings.sampling.chooses else 0.0
        if may_grow and measured >= _MANY_ROWS:
            more = self._more_needed(audits, measured, noise_floor=0) or math.inf
            size = max(size, int(min(more / 4, measured)))
        if not share:  # the model is good enough, so the round is only as large as the bound needs
            size = max(size // 3, *(audit.still_needed(target, size) or size for audit in audits))
        return RoundPlan(size, share)

    def _allocations(self, snapshot: Snapshot, assessment: Assessment) -> "list[Allocation]":
        """One for each metric."""
        from perfcamp.learners.stopping.allocation import (
            RunCosts,
            allocate,
        )  # late: the first round needs no SciPy

        if not (so_far := assessment.runs) or not assessment.audits:
            return []
        audited = [so_far.configurations[place] for place in so_far.audited]
        runs, costs = (
            [audit.runs for audit in audited],
            RunCosts([audit.cost for audit in audited], so_far.draw_cost),
        )
        unmeasured = 0 if snapshot.is_exhausted else snapshot.space_size - snapshot.counts.settled
        room = min(unmeasured, self.room(snapshot.counts))
        return [
            allocate(audit, noise, runs, costs, self.settings.target, assessment.rows, room)
            for audit, noise in zip(assessment.audits, so_far.noises, strict=True)
        ]

    def _more_needed(self, audits: "Sequence[Audit]", rows: int, noise_floor: float) -> int | None:
        """Configurations that work, for the metric that needs most."""
        forecasts = [audit.forecast(self.settings.target, rows, noise_floor) for audit in audits]
        return None if None in forecasts else max(filter(None, forecasts), default=None)


def _most_runs(plans: "Sequence[Allocation]") -> list[int]:
    return [max(runs) for runs in zip(*(plan.runs for plan in plans), strict=True)]
