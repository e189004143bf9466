"""`rule = "validation"`."""

from collections.abc import Mapping
from typing import ClassVar

from perfcamp.orchestrator.goals.goal import Goal
from perfcamp.orchestrator.goals.snapshot import Assessment, Snapshot
from perfcamp.orchestrator.records import State


class ValidationGoal(Goal):
    """Ends when the learner's own validation error meets the target, as in the DECART paper."""

    has_target = True
    headlines: ClassVar[Mapping[State, str]] = {State.MET: "the validation error meets the target"}
    claim = "The validation error meets the target of {target}. That is an estimate, not a bound."

    def error(self, snapshot: Snapshot, assessment: Assessment) -> float | None:
        return assessment.validation_error
