"""How a metric has moved along a history, in the whole space or in a region."""

import math
from collections.abc import Iterator

from perfcamp.inventory.names import BENCHMARK
from perfcamp.inventory.spaces.regions import Regions
from perfcamp.learners.changes.differences import Mean
from perfcamp.learners.direction import cost_sign
from perfcamp.orchestrator.aims.history.stretches import Stretch
from perfcamp.orchestrator.aims.history.survey import Survey
from perfcamp.orchestrator.changes import Curve

_DEVIATIONS = 1.96  # of a 95% interval


def curve(survey: Survey, metric: str, where: str) -> Curve:
    """The changes of all stretches, added up for each configuration. So the noise of a shared run cancels."""
    line, region = survey.line, Regions(survey.lineage.space, [where])
    sign = cost_sign(survey.lineage.goal(metric))
    stretches = {stretch.ends: stretch for stretch in survey.stretches}
    points = [(line.versions[position].first, 0.0, 0.0, 0.0) for position in survey.anchors[:1]]
    levels: dict[object, float] = {}
    level = variance = 0.0
    for ends in survey.neighbours:
        if changes := list(_changes(stretches[ends], metric, region, survey) if ends in stretches else ()):
            levels = {key: levels.get(key, level) + sign * value for key, value, _ in changes}
            mean = Mean.of(list(levels.values()))
            if stretches[ends].summary.scope.is_census:
                variance += (
                    sum(error**2 for _, _, error in changes if math.isfinite(error)) / len(changes) ** 2
                )
            elif mean.size > 1:
                variance = (mean.margin() / _DEVIATIONS) ** 2
            level = mean.value
        elif line.name(ends.old) != line.name(ends.new):
            continue
        margin = _DEVIATIONS * math.sqrt(variance)
        change, low, high = (math.expm1(min(value, 700)) for value in (level, level - margin, level + margin))
        points.append((line.versions[ends.new].first, change, low, high))
    return Curve(metric, where, points)


def _changes(
    stretch: Stretch, metric: str, region: Regions, survey: Survey
) -> Iterator[tuple[object, float, float]]:
    """Of each configuration in the region: a key, its change for the worse, and the error of that."""
    blank, scope = dict.fromkeys(survey.lineage.space.options), stretch.summary.scope
    for evidence in (own for own in stretch.summary.evidence if own.metric == metric):
        benchmark = {BENCHMARK: evidence.series.benchmark} if evidence.series.benchmark else {}
        for draw in evidence.draws:
            configuration = blank | scope.conditions.pool[draw.place] | benchmark
            try:
                is_inside = region.holding(configuration)
            except TypeError:  # an option has been a number in one version, and a word in another
                is_inside = None
            if is_inside and scope.is_census:
                estimate = evidence.singles.estimate(draw.place)
                yield tuple(configuration.values()), estimate.value, estimate.error
            elif is_inside:
                yield tuple(configuration.values()), draw.differences[0], 0
