"""What a reader must be told so as not to believe more than was shown."""

from collections.abc import Iterable, Iterator, Mapping

from inventory.campaigns.definition import Definition
from inventory.spaces.space import Key
from learners.stopping.noise import ROOM, Noise
from learners.stopping.verdict import MIN_ROWS
from orchestrator.campaign.drawing.rounds import Rounds
from orchestrator.campaign.drawing.survey import Survey
from orchestrator.campaign.ledger import Ledger
from orchestrator.records import UNIFORM, Status


def notes(
    status: Status,
    definition: Definition,
    ledger: Ledger,
    rounds: Rounds,
    noise: Noise | None,
    survey: Survey,
) -> list[str]:
    """Notes on the result of a campaign that has ended."""
    found = [*_on_noise(status, noise), *_on_constants(status, definition, ledger, survey)]
    found += sample_notes(definition.learned, ledger.values, 0 if status.failing else status.failed)
    found += _on_failing(status, ledger, survey)
    if status.state == "exhausted" or not status.measured:
        return found
    if not status.audited and any(draw.role != UNIFORM for draw in ledger.drawn.values()):
        found.append(
            "The sample is not uniformly random, so the error may not hold for the space as a whole."
        )
    elif not rounds.uniform:
        found.append(
            "The constraints allow only nearly uniform sampling, which may bias the error and its bound."
        )
    return found


def sample_notes(
    metrics: Iterable[str], measurements: Mapping[Key, Mapping[str, float]], failed: int
) -> list[str]:
    found = []
    for metric in metrics:
        values = {one[metric] for one in measurements.values()}
        if min(values, default=1) <= 0:
            found.append(
                f"'{metric}' is zero or negative somewhere and has no relative error. "
                "Its error is the mean absolute error over its mean size."
            )
        if len(values) == 1 < len(measurements):
            found.append(f"'{metric}' is the same in every measured configuration.")
    if 0 < len(measurements) < MIN_ROWS:
        found.append(f"With fewer than {MIN_ROWS} configurations, the error is itself very uncertain.")
    if failed and measurements:
        found.append("The error covers configurations that work. The model does not know which ones fail.")
    return found


def _on_noise(status: Status, noise: Noise | None) -> Iterator[str]:
    if noise is None or not status.has_target:
        return
    if status.state == "noisy" or (noise.floor > status.target and status.state != "met"):
        repeats = noise.repeats_for(status.target)
        yield (
            f"This machine is too noisy for the target: a measurement is uncertain by {noise.floor:.1%}. "
            f"A target of about {max(ROOM * noise.floor, 0.001):.1%} can be met"
            + (f", and this one with `repeats = {repeats}` under [measure]." if repeats else ".")
            + " Closing other programs may help too, and so may `warmup`."
        )
    elif ROOM * noise.floor > status.target and status.state == "budget":
        yield f"This machine may be too noisy for the target: a measurement is off by {noise.floor:.1%}."


def _on_constants(status: Status, definition: Definition, ledger: Ledger, survey: Survey) -> Iterator[str]:
    whole = status.state == "exhausted"
    rows = list(ledger.values.values()) if whole else survey.uniform_rows()
    if len(rows) < (2 if whole else MIN_ROWS) or status.rule == "search":
        return
    from learners.stopping.expectation import best_constant

    for metric in definition.learned:
        constant, error, most = best_constant([row[metric] for row in rows])
        if (error if whole else most) <= status.target:
            yield (
                f"The options hardly matter to '{metric}': the constant {constant:.4g} is off by only "
                f"{error:.1%}, which meets the target with no model. To learn what they do, ask for a "
                "smaller error, or give them a workload on which they matter."
            )


def _on_failing(status: Status, ledger: Ledger, survey: Survey) -> Iterator[str]:
    if not status.failing:
        return
    regions = [survey.failing.holding(survey.space.configuration(key)) for key in ledger.unmeasurable()]
    lines = [f"  {text}    ({regions.count(text)} tried)" for text in status.failing]
    others = (
        f" {regions.count(None)} other failures have nothing in common so far." if None in regions else ""
    )
    yield "\n".join(
        [
            "Every configuration that was tried has failed where:",
            *lines,
            f"That is about {status.failing_share:.0%} of the space. The error and its bound cover the "
            f"configurations that work in the other {1 - status.failing_share:.0%}.{others}",
        ]
    )
