"""What the terminal and the reports need to know of an aim. It is quick to import, for `perfcamp status`."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from perfcamp.orchestrator.records import State
from perfcamp.orchestrator.status import Status
from perfcamp.orchestrator.wording import percent


@dataclass(frozen=True)
class Description:
    """How a campaign's status is to be read and worded."""

    headlines: Mapping[State, str] = field(default_factory=dict)  # what a state means for this aim
    claim: str = "The model meets the target of {target}."  # a report's first line, once `met`
    has_target: bool = False  # it ends on an error
    has_bound: bool = False  # on that error
    succeeds_at_limit: bool = False  # ending as `budget` is what was asked for
    shows_error: bool = True  # while it runs
    progress_plot: str = "learning"
    model_caveat: str = ""  # why its model is good for little else
    starts_from_baseline: bool = False  # so its configurations are shown as changes from that

    def shortfalls(self, status: Status) -> list[str]:
        """What a campaign's state means for its model. `run` and a report say it in their headlines."""
        if self.model_caveat:
            return [self.model_caveat]
        if self.has_target and status.state not in (State.MET, State.EXHAUSTED):
            return [f"The campaign has not met its target of {percent(status.target)}."]
        return []
