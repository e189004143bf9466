"""What a reader must be told of the hosts, and of what was done to their timings."""

from collections.abc import Iterable, Iterator

from perfcamp.inventory.errors import listing
from perfcamp.learners.timings.agreement import disagreement
from perfcamp.learners.timings.scale import Scale
from perfcamp.learners.timings.typical import noise_before_and_after
from perfcamp.orchestrator.loop.calibration import Calibration
from perfcamp.orchestrator.loop.history import History
from perfcamp.orchestrator.loop.ledger import Ledger
from perfcamp.orchestrator.records import RunStatus
from perfcamp.orchestrator.wording import counted

_WORTH_SAYING = 1.1  # the noise of raw runs, over that of corrected ones
_LEAST_DISAGREEMENT = 0.1  # between hosts on one configuration, unless the target is more
_DISAGREEING_SHARE = 0.1  # of the configurations that hosts share, from which it is worth a note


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
        yield f"{listing(names)} could not be compared with other hosts. Runs made there get no factor."
    if names := ledger.references.taken_alike:
        yield (
            f"{counted(len(names), 'node')} made too few runs to be compared with the others. Each is "
            "taken to be as fast as the compared nodes with the same processor."
        )
    timed_out = (history.ids[key] for key, status in history.failures.items() if status == RunStatus.TIMEOUT)
    if outlasted := sum(
        bool(run and run.has_outlasted_its_job) for run in map(ledger.store.last_failure_of, timed_out)
    ):
        yield (
            f"{counted(outlasted, 'configuration')} did not end within a job's walltime. Raise "
            "`walltime`, and the same command measures only what is missing."
        )
    if not definition.settings.measure.calibrate and len(hosts.names) > 1:
        yield "The hosts were not calibrated, so a difference between them counts as noise."
    yield from noise_notes(calibration, definition.learned)
    for metric in definition.learned:
        yield from _on_factors(calibration.scale, metric)
        yield from _on_disagreement(
            history, calibration, metric, max(_LEAST_DISAGREEMENT, definition.settings.stop.error)
        )
        if marked := len(history.outliers(metric)):
            yield (
                f"Outliers in {metric}: {marked:,} of the runs. They are kept, and `export --runs` marks "
                "them. They hardly move a configuration's value."
            )


def noise_notes(calibration: Calibration, metrics: Iterable[str]) -> Iterator[str]:
    """For each metric that is corrected for the state of the cores, how much noise that has taken away."""
    scale, repeats = calibration.scale, calibration.repeats()
    for metric in filter(scale.cores.responses.__contains__, metrics):
        raw = [scale.without_cores().values(metric, runs) for runs in repeats]
        before, after = noise_before_and_after(raw, [scale.values(metric, runs) for runs in repeats])
        causes = "the cores' speed and for " if scale.cores.responses[metric].slowness else ""
        note = f"The metric {metric} is corrected for {causes}other processes"
        if before > _WORTH_SAYING * after:
            note += f", which cuts the noise of a run from {before:.1%} to {after:.1%}"
        yield f"{note}."


def _on_factors(scale: Scale, metric: str) -> Iterator[str]:
    if unequal := [
        f"{factor:.2f} times as much on {name}" for name, factor in scale.hosts.get(metric, {}).items()
    ]:
        yield (
            f"The hosts differ: {metric} is {listing(unequal)}. The model and `export` are on the scale of "
            f"{scale.base}, and `export --runs` has the raw values."
        )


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
        name = max(odd, key=lambda name: (odd[name][0] / odd[name][1], name != scale.base))
        count, total, ratio = odd[name]
        yield (
            f"The hosts differ by more than a factor can explain: after scaling, {count} of {total} "
            f"configurations differ in {metric} between {name} and the others, by up to {ratio:.2f} times. "
            "The model mixes the hosts, and may fit none of them. Measure each kind of host in a campaign "
            "of its own."
        )
