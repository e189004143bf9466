"""What a comparison has measured: of each configuration, and of the whole space."""

import math
import statistics
from collections.abc import Iterator, Sequence

from perfcamp.inventory.names import BENCHMARK
from perfcamp.inventory.spaces.options import Configuration
from perfcamp.learners.changes.differences import Mean
from perfcamp.orchestrator.aims.compare.evidence import Evidence
from perfcamp.orchestrator.aims.compare.series import Known, Series
from perfcamp.orchestrator.changes import Change, Row, Standing


def table(evidence: Sequence[Evidence]) -> list[Row]:
    """The worst first."""
    rows = [entry for own in evidence for entry in _rows(own)]
    rows.sort(key=lambda entry: [(value is None, value) for value in entry[1].configuration.values()])
    return [row for _, row in sorted(rows, key=lambda entry: -round(entry[0], 9))]


def configuration_of(series: Series, place: int) -> Configuration:
    configuration = series.scope.conditions.pool[place]
    return configuration if series.benchmark is None else configuration | {BENCHMARK: series.benchmark}


def change_of(evidence: Evidence, place: int) -> Change:
    return evidence.series.as_change(evidence.singles.estimate(place), True, evidence.series.by_place[place])


def overall(evidence: Sequence[Evidence]) -> Change | None:
    """Of one metric's series, of which a suite has one for each benchmark. Each counts alike."""
    if not (evidence := [own for own in evidence if own.series.known]):
        return None
    series, known = evidence[0].series, [row for own in evidence for row in own.series.known]
    if series.scope.is_census and len(evidence) == 1:
        means = list(map(evidence[0].singles.estimate, series.by_place))
        if len(means) == 1:
            return change_of(evidence[0], known[0].place)
        error = math.hypot(*(mean.error for mean in means)) / len(means)
        freedom = max(len(known) - len(means), 1)
        mean = Mean(statistics.fmean(mean.value for mean in means), error, len(known), freedom)
        return series.as_change(mean, True, known)
    # The benchmarks of one run share its noise, so each pair of runs gives one value.
    values: dict[object, list[Known]] = {}
    for own in evidence:
        for key, row in _uniform(own.series).items():
            values.setdefault(key, []).append(row)
    if len(values) < 2:
        return None
    return series.as_change(
        Mean.of([statistics.fmean(row.value for row in own) for own in values.values()]), True, known
    )


def _uniform(series: Series) -> dict[object, Known]:
    """The first pair of each draw, or every pair if there is only one configuration."""
    if series.scope.size == 1:
        return dict(enumerate(series.known))
    return {row.pair.draw: row for row in reversed(series.known) if row.pair.draw is not None}


def _rows(evidence: Evidence) -> Iterator[tuple[float, Row]]:
    series, singles = evidence.series, evidence.singles
    assert series.metric
    worse, better = {*singles.worse}, {*singles.better}
    for place in series.by_place:
        standing = Standing.CLEARED if singles.is_cleared(place) else Standing.OPEN
        if place in worse or (evidence.levels(True)[place] and standing == Standing.OPEN):
            standing = Standing.WORSE
        elif place in better or evidence.levels(False)[place]:
            standing = Standing.BETTER
        figures = vars(change_of(evidence, place))
        row = Row(
            **figures, configuration=configuration_of(series, place), metric=series.metric, standing=standing
        )
        yield singles.estimate(place).value, row
