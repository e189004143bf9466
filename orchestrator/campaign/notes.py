"""What a reader must be told so as not to believe more than was shown."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from itertools import islice, pairwise

from perfcamp.inventory.campaigns.definition import Definition
from perfcamp.inventory.errors import listing
from perfcamp.inventory.spaces.space import Key
from perfcamp.learners.stopping.noise import NOISE_HEADROOM, Noise
from perfcamp.learners.timings.agreement import disagreement
from perfcamp.learners.timings.repeats import outliers
from perfcamp.orchestrator.campaign.calibration import Calibration
from perfcamp.orchestrator.campaign.candidates import UnmeasuredSpace
from perfcamp.orchestrator.campaign.history import History
from perfcamp.orchestrator.campaign.hosts import HostHistory, TimingWarnings
from perfcamp.orchestrator.goals import goal_type
from perfcamp.orchestrator.goals.goal import MIN_ROWS, Goal
from perfcamp.orchestrator.records import Role, RunStatus, State
from perfcamp.orchestrator.status import Status
from perfcamp.orchestrator.wording import counted, duration, percent

_LEAST_DISAGREEMENT = 0.1  # between hosts on one configuration, unless the target is more
_DISAGREEING_SHARE = 0.1  # of the configurations that hosts share, from which it is worth a note
_MOST_CHANGES = 3
_LONG_WAIT = 60  # seconds of repeats, from which they are explained


def result_notes(
    status: Status, definition: Definition, goal: Goal, left: UnmeasuredSpace, noise: Noise | None
) -> list[str]:
    """On the model and the error of a campaign that has ended."""
    history, found = left.history, list(_on_noise(status, noise))
    if not goal.confirms:
        found += _on_constants(status, definition, left)
    elif status.best and not goal.settings.baseline:
        found.append(
            "The baseline is no row of the table, so the best is not compared with it."
            if definition.baseline
            else "To compare the best with what you use today, add [baseline] to the campaign file."
        )
    found += sample_notes(definition.learned, history.values, 0 if status.failing else status.failed)
    found += _on_failing(status, left, goal.confirms)
    is_whole = status.state == State.EXHAUSTED or history.settled >= left.sampler.size
    if is_whole or not status.measured or goal.confirms:
        return found
    if not status.audited and any(draw.role != Role.UNIFORM for draw in history.drawn.values()):
        found.append(
            "The sample is not uniformly random, so the error may not hold for the space as a whole."
        )
    elif not left.sampler.population.uniform:
        found.append(
            "The constraints allow only nearly uniform sampling, which may bias the error and its bound."
        )
    return found


def mark_notes(marks: Mapping[str, float], configurations: int) -> Iterator[str]:
    for metric, mark in marks.items() if configurations else ():
        yield (
            f"'{metric}' is {mark:.15g} in {counted(configurations, 'configuration')}, far from all its "
            "other values, so that marks a failure. If it is a result, add failed = [] under "
            f"[metrics.{metric}], and run the campaign again."
        )


def repeats_note(status: Status, runs: int) -> str | None:
    """Why a campaign goes on for so many runs, though it has measured every configuration."""
    if (seconds := runs * status.elapsed / max(status.runs, 1)) < _LONG_WAIT:
        return None
    return (
        f"Every configuration is measured, but single runs are too noisy for the target. About {runs:,} "
        f"repeats remain, in {duration(seconds)}. To finish sooner, press Ctrl-C and use the results so "
        "far, or set a larger `error` under [stop]."
    )


def shortfalls(status: Status) -> list[str]:
    """What a campaign's state means for its model. `run` and a report say it in their headlines."""
    if goal_type(status.rule).confirms:
        return ["The model comes from a search, so it is good only near the best configurations."]
    if status.has_target and status.state not in (State.MET, State.EXHAUSTED):
        return [f"The campaign has not met its target of {percent(status.target)}."]
    return []


def sample_notes(
    metrics: Iterable[str], measurements: Mapping[Key, Mapping[str, float]], failed: int
) -> list[str]:
    found = []
    for metric in metrics:
        values = {one[metric] for one in measurements.values()}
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


def _on_noise(status: Status, noise: Noise | None) -> Iterator[str]:
    if status.spreads_runs and status.state == State.BUDGET and (status.noise or 0) > status.target:
        yield (
            f"This machine is too noisy to meet the target with few runs: a single run is off by "
            f"{status.noise:.1%}. More time, a larger target or closing other programs will help."
        )
    if noise is None or not status.has_target:
        return
    if status.state == State.NOISY or (noise.floor > status.target and status.state != State.MET):
        repeats = noise.repeats_for(status.target)
        yield (
            f"This machine is too noisy for the target: a measurement is uncertain by {noise.floor:.1%}. "
            f"A target of about {max(NOISE_HEADROOM * noise.floor, 0.001):.1%} can be met"
            + (f", and the present target with `repeats = {repeats}` under [measure]." if repeats else ".")
            + " Closing other programs may help too, and so may `warmup`."
        )
    elif NOISE_HEADROOM * noise.floor > status.target and status.state == State.BUDGET:
        yield f"This machine may be too noisy for the target: a measurement is off by {noise.floor:.1%}."


def _on_constants(status: Status, definition: Definition, left: UnmeasuredSpace) -> Iterator[str]:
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


def _on_failing(status: Status, left: UnmeasuredSpace, is_search: bool) -> Iterator[str]:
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
    share += cover * (not is_search) + others
    yield "\n".join(["These configurations fail:", *lines, share])


def host_notes(
    definition: Definition,
    history: History,
    hosts: HostHistory,
    warnings: TimingWarnings,
    calibration: Calibration,
) -> Iterator[str]:
    """On the hosts, and on what was done to their timings."""
    for name, reason in hosts.set_aside.items():
        yield f"The host {name} was set aside: {reason}"
    if lost := sum(status == RunStatus.LOST for status in history.failures.values()):
        yield (
            f"For {lost} of the configurations, every run was lost, or its host was. These configurations "
            "count as failed."
        )
    yield from warnings.final_notes()
    if names := calibration.uncalibrated:
        yield f"{listing(names)} could not be calibrated. Runs made there are used without correction."
    if not definition.settings.measure.calibrate and len(hosts.names) > 1:
        yield "The hosts were not calibrated, so a difference between them counts as noise."
    for metric in definition.learned:
        yield from _on_scale(calibration, metric)
        yield from _on_disagreement(
            history, calibration, metric, max(_LEAST_DISAGREEMENT, definition.settings.stop.error)
        )
        scale = calibration.scale
        if marked := sum(sum(outliers(scale.values(metric, runs))) for runs in history.timings.values()):
            yield (
                f"Outliers in {metric}: {marked:,} of the runs. They are kept, and `export --runs` marks "
                "them. They hardly move a configuration's value."
            )


def _on_scale(calibration: Calibration, metric: str) -> Iterator[str]:
    hosts, base = calibration.scale.periods.get(metric, {}), calibration.base
    unit = calibration.units().get(metric, 1)
    if unequal := [
        f"{own[0].factor / unit:.2f} times as much on {name}"
        for name, own in hosts.items()
        if own[0].factor != unit
    ]:
        yield (
            f"The hosts differ: {metric} is {listing(unequal)}. The model and `export` are on the scale of "
            f"{base}, and `export --runs` has the raw values."
        )
    for name, periods in hosts.items():
        changes = [
            f"{after.factor / before.factor - 1:+.0%} at {_clock_time(after.first or 0)}"
            for before, after in pairwise(periods)
            if after.factor != before.factor
        ]
        if changes:
            yield (
                f"The speed of {name} drifted: {metric} changed by {listing(changes, _MOST_CHANGES)}. Its "
                f"runs are corrected to the typical speed of {base} over the campaign. Runs during a change "
                "were repeated, as far as time allowed."
            )
    for name, (first, *_) in calibration.uneven_changes(metric).items():
        yield (
            f"On {name}, {metric} drifted in only some configurations, by {_clock_time(first.when)}: in "
            f"{first.compared} that were run again, the change was from {first.lowest - 1:+.0%} to "
            f"{first.highest - 1:+.0%}. No single factor corrects that, so no run is rescaled. The values "
            "and the model mix both conditions. Find the cause, and measure anew."
        )


def _clock_time(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds):%Y-%m-%d %H:%M:%S}"


def _on_disagreement(history: History, calibration: Calibration, metric: str, least: float) -> Iterator[str]:
    scale, shared = calibration.scale, dict[str, list[tuple[list[float], list[float]]]]()
    for key, measured in history.timings.items():
        runs = [*measured, *history.reference_timings.get(key, ())]
        for name in (names := {run.host for run in runs}) if len(runs) > 1 else ():
            here = scale.values(metric, [run for run in runs if run.host == name]) if len(names) > 1 else []
            if here and (there := scale.values(metric, [run for run in runs if run.host != name])):
                shared.setdefault(name, []).append((here, there))
    found = {name: disagreement(pairs, least) for name, pairs in shared.items()}
    odd = {name: one for name, one in found.items() if one[0] > _DISAGREEING_SHARE * one[1]}
    if odd:
        name = max(odd, key=lambda name: (odd[name][0] / odd[name][1], name != calibration.base))
        count, total, ratio = odd[name]
        yield (
            f"The hosts differ by more than a factor can explain: after scaling, {count} of {total} "
            f"configurations differ in {metric} between {name} and the others, by up to {ratio:.2f} times. "
            "The model mixes the hosts, and may fit none of them. Measure each kind of host in a campaign "
            "of its own."
        )
