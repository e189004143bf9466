"""`rule = "budget"`."""

from perfcamp.orchestrator.aims.description import Description
from perfcamp.orchestrator.aims.rounds.goal import Goal
from perfcamp.orchestrator.aims.rounds.snapshot import Snapshot
from perfcamp.orchestrator.records import State


class BudgetGoal(Goal[Snapshot]):
    """Measures up to the limits, whatever the error. With no limit, it measures only a fixed design."""

    description = Description(
        succeeds_at_limit=True,
        headlines={State.BUDGET: "it measured all that was asked for"},
    )

    def is_at_limit(self, snapshot: Snapshot) -> bool:
        is_only_design = self.settings.is_unlimited and self.settings.sampling.has_design
        return super().is_at_limit(snapshot) or (is_only_design and not snapshot.has_design_left)
