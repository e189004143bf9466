"""What a reader must be told about the hosts, and about what was done to their timings."""

from collections.abc import Iterator
from datetime import datetime
from itertools import pairwise

from inventory.campaigns.definition import Definition
from inventory.errors import listing
from learners.timings.agreement import disagreement
from learners.timings.repeats import outliers
from orchestrator.campaign.ledger import Ledger

_LEAST_MISFIT, _MISFIT_SHARE = 0.1, 0.1
_MOST_CHANGES = 3


def host_notes(ledger: Ledger, definition: Definition) -> Iterator[str]:
    for name, reason in ledger.roster.set_aside.items():
        yield f"The host {name} was set aside: {reason}"
    if lost := sum(status == "lost" for status in ledger.failures.values()):
        yield (
            f"Each time that {lost} of the configurations ran, the run or its host was lost. They count as "
            f"failed."
        )
    yield from (text for _, text in ledger.conditions.warnings())
    if names := ledger.calibration.uncalibrated:
        yield f"{listing(names)} could not be calibrated. What was measured there is used as it is."
    if not definition.settings.measure.calibrate and len(ledger.roster.figures()) > 1:
        yield "The hosts were not calibrated, so a difference between them counts as noise."
    for metric in definition.learned:
        yield from _on_scale(ledger, metric)
        yield from _on_misfit(ledger, metric, max(_LEAST_MISFIT, definition.settings.stop.error))
        scale = ledger.calibration.scale
        if wild := sum(sum(outliers(scale.values(metric, runs))) for runs in ledger.timings.values()):
            yield (
                f"Outliers in {metric}: {wild:,} of the runs. They are kept, and `export --runs` marks them. "
                "A median is hardly moved by them."
            )


def _on_scale(ledger: Ledger, metric: str) -> Iterator[str]:
    hosts, base = ledger.calibration.scale.periods.get(metric, {}), ledger.calibration.base
    if unequal := [
        f"{own[0].factor:.2f} times as much on {name}" for name, own in hosts.items() if own[0].factor != 1
    ]:
        yield (
            f"The hosts differ: {metric} is {listing(unequal)}. The model and `export` are on the scale of "
            f"{base}, and `export --runs` has the raw values."
        )
    for name, periods in hosts.items():
        changes = [
            f"{after.factor / before.factor - 1:+.0%} at "
            f"{datetime.fromtimestamp(after.first or 0):%Y-%m-%d %H:%M:%S}"
            for before, after in pairwise(periods)
        ]
        if changes:
            yield (
                f"The speed of {name} drifted: {metric} changed by {listing(changes, _MOST_CHANGES)}. Its "
                f"runs are corrected to the scale of {base} at the start. Those made during a change were "
                f"made again, as far as time allowed."
            )


def _on_misfit(ledger: Ledger, metric: str, least: float) -> Iterator[str]:
    scale, shared = ledger.calibration.scale, dict[str, list[tuple[list[float], list[float]]]]()
    for key, measured in ledger.timings.items():
        runs = [*measured, *ledger.reference_timings.get(key, ())]
        for name in (names := {run.host for run in runs}) if len(runs) > 1 else ():
            here = scale.values(metric, [run for run in runs if run.host == name]) if len(names) > 1 else []
            if here and (there := scale.values(metric, [run for run in runs if run.host != name])):
                shared.setdefault(name, []).append((here, there))
    found = {name: disagreement(pairs, least) for name, pairs in shared.items()}
    odd = {name: one for name, one in found.items() if one[0] > _MISFIT_SHARE * one[1]}
    if odd:
        name = max(odd, key=lambda name: (odd[name][0] / odd[name][1], name != ledger.calibration.base))
        count, total, ratio = odd[name]
        yield (
            f"The hosts differ by more than a factor can explain: after scaling, {count} of {total} "
            f"configurations differ in {metric} between {name} and the others, by up to {ratio:.2f} times. "
            f"The model is a blend that may fit none of them. Measure each kind of host in a campaign of "
            f"its own."
        )
