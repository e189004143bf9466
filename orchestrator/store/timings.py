"""The scale and the outliers of a store's runs."""

from collections.abc import Sequence
from itertools import compress

from learners.timings.repeats import outliers
from learners.timings.scale import Scale, Timing
from orchestrator.records import COUNTED, Result
from orchestrator.store.reader import StoreReader


def timing_of(result: Result) -> Timing:
    return Timing(result.host, result.started, result.metrics)


def stored_scale(store: StoreReader) -> Scale:
    return Scale.from_data((store.get("calibration") or {}).get("scale"))


def outlying(store: StoreReader, scale: Scale, metrics: Sequence[str]) -> set[int]:
    """The places, among the runs, of those that are far from their configuration's others."""
    repeats: dict[tuple[int, str], dict[int, float]] = {}
    for place, (number, purpose, result) in enumerate(store.outcomes()):
        for metric in metrics if purpose in COUNTED else ():
            for value in scale.values(metric, [timing_of(result)]):
                repeats.setdefault((number, metric), {})[place] = value
    return {place for runs in repeats.values() for place in compress(runs, outliers(list(runs.values())))}
