"""What a reader must be told of a model and its error."""

from collections.abc import Iterator
from itertools import islice

from perfcamp.inventory.campaigns.definition import Definition
from perfcamp.orchestrator.aims.rounds.candidates import UnmeasuredSpace
from perfcamp.orchestrator.aims.rounds.goal import MIN_ROWS
from perfcamp.orchestrator.records import Role, State
from perfcamp.orchestrator.status import Status


def constant_notes(status: Status, definition: Definition, left: UnmeasuredSpace) -> Iterator[str]:
    whole = status.state == State.EXHAUSTED
    history = left.history
    uniform = (
        key for key, draw in islice(history.drawn.items(), left.since, None) if draw.role == Role.UNIFORM
    )
    rows = [history.values[key] for key in (history.values if whole else uniform) if key in history.values]
    if len(rows) < (2 if whole else MIN_ROWS):
        return
    from perfcamp.learners.stopping.expectation import best_constant

    for metric in definition.learned:
        constant, error, most = best_constant([row[metric] for row in rows])
        if (error if whole else most) <= status.target:
            yield (
                f"On average, the options hardly matter to '{metric}': the constant {constant:.4g} is off by "
                f"only {error:.1%}, which meets the target with no model. Some configurations may still be "
                "far from it. To learn the options' effects, ask for a smaller error, or use a workload on "
                "which they matter more."
            )


def sampling_notes(status: Status, left: UnmeasuredSpace) -> Iterator[str]:
    """For a campaign that has left some of the space unmeasured."""
    if not status.audited and any(draw.role != Role.UNIFORM for draw in left.history.drawn.values()):
        yield "The sample is not uniformly random, so the error may not hold for the space as a whole."
    elif not left.sampler.population.uniform:
        yield "The constraints allow only nearly uniform sampling, which may bias the error and its bound."
