"""What a reader must be told of a sample, so as not to believe more than was shown."""

from collections.abc import Iterable, Iterator, Mapping

from perfcamp.inventory.spaces.space import Key
from perfcamp.learners.timings.floor import NOISE_HEADROOM, NoiseFloor
from perfcamp.orchestrator.aims.rounds.candidates import UnmeasuredSpace
from perfcamp.orchestrator.aims.rounds.goal import MIN_ROWS
from perfcamp.orchestrator.records import State
from perfcamp.orchestrator.status import Status
from perfcamp.orchestrator.wording import counted, duration

_LONG_WAIT = 60  # seconds of repeats, from which they are explained


def repeats_note(status: Status, runs: int) -> str | None:
    """Why a campaign goes on for so many runs, though it has measured every configuration."""
    if (seconds := runs * status.elapsed / max(status.runs, 1)) < _LONG_WAIT:
        return None
    return (
        f"Every configuration is measured, but single runs are too noisy for the target. About {runs:,} "
        f"repeats remain, in {duration(seconds)}. To finish sooner, press Ctrl-C and use the results so "
        "far, or set a larger `error` under [stop]."
    )


def mark_notes(marks: Mapping[str, float], configurations: int) -> Iterator[str]:
    for metric, mark in marks.items() if configurations else ():
        yield (
            f"'{metric}' is {mark:.15g} in {counted(configurations, 'configuration')}, far from all its "
            "other values, so that marks a failure. If it is a result, add failed = [] under "
            f"[metrics.{metric}], and run the campaign again."
        )


def sample_notes(
    metrics: Iterable[str], measurements: Mapping[Key, Mapping[str, float]], failed: int
) -> list[str]:
    found = []
    for metric in metrics:
        values = {row[metric] for row in measurements.values()}
        if min(values, default=1) <= 0:
            found.append(
                f"'{metric}' is zero or negative somewhere and has no relative error. "
                "Its error is the mean absolute error divided by its mean magnitude."
            )
        if len(values) == 1 < len(measurements):
            found.append(f"'{metric}' is the same in every measured configuration.")
    if 0 < len(measurements) < MIN_ROWS:
        found.append(f"With fewer than {MIN_ROWS} configurations, the error is itself very uncertain.")
    if failed and measurements:
        found.append(
            "The error covers configurations that work. `best` and `predict` estimate the chance of failing."
        )
    return found


def noise_notes(status: Status, noise: NoiseFloor | None, has_target: bool) -> Iterator[str]:
    if status.spreads_runs and status.state == State.BUDGET and (status.noise or 0) > status.target:
        yield (
            f"This machine is too noisy to meet the target with few runs: a single run is off by "
            f"{status.noise:.1%}. More time or a larger target will help."
        )
    if noise is None or not has_target:
        return
    if status.state == State.NOISY or (noise.floor > status.target and status.state != State.MET):
        repeats = noise.repeats_for(status.target)
        yield (
            f"This machine is too noisy for the target: a measurement is uncertain by {noise.floor:.1%}. "
            f"A target of about {max(NOISE_HEADROOM * noise.floor, 0.001):.1%} can be met"
            + (f", and the present target with `repeats = {repeats}` under [measure]." if repeats else ".")
            + " `warmup` may help too."
        )
    elif NOISE_HEADROOM * noise.floor > status.target and status.state == State.BUDGET:
        yield f"This machine may be too noisy for the target: a measurement is off by {noise.floor:.1%}."


def failing_notes(status: Status, left: UnmeasuredSpace, has_error: bool) -> Iterator[str]:
    if not status.failing:
        return
    regions = [
        left.failing.holding(left.history.space.configuration(key)) for key in left.history.unmeasurable()
    ]
    lines = [f"  {text}    ({regions.count(text)} of {regions.count(text)} tried)" for text in status.failing]
    others = (
        f" {regions.count(None)} other failures have nothing in common so far." if None in regions else ""
    )
    rest = 1 - status.failing_share
    cover = f" The error covers the configurations that work in the other {rest:.0%}."
    share = (
        f"Untried ones there are assumed to fail too. That is about {status.failing_share:.0%} of the space."
    )
    share += (cover if has_error else "") + others
    yield "\n".join(["These configurations fail:", *lines, share])
