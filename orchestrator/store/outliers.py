"""Finding the stored runs that lie far from their configuration's others."""

from collections.abc import Iterable, Sequence
from itertools import compress

from perfcamp.learners.timings.repeats import outliers
from perfcamp.learners.timings.scale import Scale
from perfcamp.orchestrator.records import Purpose, Result


def outlying(runs: Iterable[tuple[int, Purpose, Result]], scale: Scale, metrics: Sequence[str]) -> set[int]:
    """Their places among `runs`, which are as `StoreReader.outcomes` gives them."""
    repeats: dict[tuple[int, str], dict[int, float]] = {}
    for place, (number, purpose, result) in enumerate(runs):
        for metric in metrics if purpose.counts else ():
            for value in scale.values(metric, [result.timing]):
                repeats.setdefault((number, metric), {})[place] = value
    return {place for some in repeats.values() for place in compress(some, outliers(list(some.values())))}
