"""What a reader must be told of the hosts, and of what was done to their timings."""

from collections.abc import Iterator
from datetime import datetime
from itertools import pairwise

from perfcamp.inventory.errors import listing
from perfcamp.learners.timings.agreement import disagreement
from perfcamp.orchestrator.loop.calibration import Calibration
from perfcamp.orchestrator.loop.history import History
from perfcamp.orchestrator.loop.ledger import Ledger
from perfcamp.orchestrator.records import RunStatus

_LEAST_DISAGREEMENT = 0.1  # between hosts on one configuration, unless the target is more
_DISAGREEING_SHARE = 0.1  # of the configurations that hosts share, from which it is worth a note
_MOST_CHANGES = 3


def host_notes(ledger: Ledger) -> Iterator[str]:
    """On the hosts, and on what was done to their timings."""
    definition, history, hosts, calibration = (
        ledger.definition,
        ledger.history,
        ledger.hosts,
        ledger.calibration,
    )
    for name, reason in hosts.set_aside.items():
        yield f"The host {name} was set aside: {reason}"
    if lost := sum(status == RunStatus.LOST for status in history.failures.values()):
        yield (
            f"For {lost} of the configurations, every run was lost, or its host was. These configurations "
            "count as failed."
        )
    yield from ledger.warnings.final_notes()
    if names := ledger.references.uncalibrated:
        yield f"{listing(names)} could not be calibrated. Runs made there are used without correction."
    if not definition.settings.measure.calibrate and len(hosts.names) > 1:
        yield "The hosts were not calibrated, so a difference between them counts as noise."
    for metric in definition.learned:
        yield from _on_scale(calibration, metric)
        yield from _on_disagreement(
            history, calibration, metric, max(_LEAST_DISAGREEMENT, definition.settings.stop.error)
        )
        if marked := len(history.outliers(metric)):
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
    odd = {name: counts for name, counts in found.items() if counts[0] > _DISAGREEING_SHARE * counts[1]}
    if odd:
        name = max(odd, key=lambda name: (odd[name][0] / odd[name][1], name != calibration.base))
        count, total, ratio = odd[name]
        yield (
            f"The hosts differ by more than a factor can explain: after scaling, {count} of {total} "
            f"configurations differ in {metric} between {name} and the others, by up to {ratio:.2f} times. "
            "The model mixes the hosts, and may fit none of them. Measure each kind of host in a campaign "
            "of its own."
        )
