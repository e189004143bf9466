"""`rule = "budget"`."""

from collections.abc import Mapping
from typing import ClassVar

from perfcamp.orchestrator.goals.goal import Goal
from perfcamp.orchestrator.goals.snapshot import Snapshot
from perfcamp.orchestrator.records import State


class BudgetGoal(Goal):
    """Measures up to the limits, whatever the error. With no limit, it measures only a fixed design."""

    succeeds_at_limit = True
    headlines: ClassVar[Mapping[State, str]] = {State.BUDGET: "it measured all that was asked for"}

    def is_at_limit(self, snapshot: Snapshot) -> bool:
        is_only_design = self.settings.is_unlimited and self.settings.sampling.has_design
        return super().is_at_limit(snapshot) or (is_only_design and not snapshot.has_design_left)
