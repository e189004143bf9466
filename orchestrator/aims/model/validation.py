"""`rule = "validation"`.

That error is optimistic. The campaign stops on the first round in which it happens to be low, and a small
sample may miss a slow corner of the space. With `learner = "decart"` and `sampling = "random"`, this is the
loop of Guo et al., "Data-Efficient Performance Learning for Configurable Systems".
"""

from perfcamp.orchestrator.aims.description import Description
from perfcamp.orchestrator.aims.rounds.goal import Goal
from perfcamp.orchestrator.aims.rounds.snapshot import Assessment, Snapshot
from perfcamp.orchestrator.records import State


class ValidationGoal(Goal[Snapshot]):
    """Ends when the learner's own validation error meets the target, as in the DECART paper."""

    description = Description(
        has_target=True,
        headlines={State.MET: "the validation error meets the target"},
        claim="The validation error meets the target of {target}. That is an estimate, not a bound.",
    )

    def error(self, snapshot: Snapshot, assessment: Assessment) -> float | None:
        return assessment.validation_error
