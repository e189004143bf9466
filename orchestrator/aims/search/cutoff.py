"""When a run of a search has lost, and is cut short."""

import math
from itertools import islice

from perfcamp.inventory.campaigns.definition import Definition
from perfcamp.inventory.spaces.space import Key
from perfcamp.learners.timings.typical import DEVIATIONS_PER_ERROR
from perfcamp.orchestrator.aims.search.limited import limited_values
from perfcamp.orchestrator.loop.history import History
from perfcamp.orchestrator.records import RunStatus

_FACTOR, _DEVIATIONS = 2, 5  # over the leader: at least so many times, and so many deviations of the noise
_LEAST_LEAD = 0.05  # seconds, by which a host may briefly stall


def cutoff(definition: Definition, history: History, slowdown: float) -> float | None:
    """In seconds on the slowest host. It rests on two runs, since one may have been lucky.

    `slowdown` is the factor by which the state of the cores has slowed the latest runs.
    """
    values, leaders, metric = history.values, _leaders(definition, history), definition.learned[0]
    times = [values[key][metric] for key in leaders[1:]]
    times += [max(runs) for key in leaders[:1] if len(runs := history.corrected(metric, key)) > 1]
    if not times or min(times) <= 0:
        return None
    slowest = max([1.0, *history.estimator.scale.hosts.get(metric, {}).values()])
    # A run is stopped by its raw time, so the noise that would be corrected afterwards counts too.
    noise = history.raw_noise(metric).error
    factor = max(_FACTOR, math.exp(_DEVIATIONS * DEVIATIONS_PER_ERROR * noise))
    seconds = max(slowdown, 1) * slowest * max(factor * min(times), min(times) + _LEAST_LEAD)
    return seconds if seconds < (definition.settings.system.timeout or math.inf) else None


def cut_in_error(definition: Definition, history: History) -> list[Key]:
    """Those that were cut short and may win after all, since the question or the leader has changed."""
    if not history.cut_short:
        return []
    metric = definition.learned[0]
    lead = min((history.values[key][metric] for key in _leaders(definition, history)), default=math.inf)
    bounds = history.lower_bounds()
    return [
        key for key, bound in bounds.items() if history.failures[key] == RunStatus.CUT_SHORT and bound < lead
    ]


def _leaders(definition: Definition, history: History) -> list[Key]:
    """The two fastest that keep the limits, if a search asks for nothing else."""
    first, *others = map(definition.metric, definition.learned)
    if others or not first.is_wall_time or first.goal != "min":
        return []
    if definition.workloads:  # a loss on one may be made up for on another
        return []
    values, broken = history.values, definition.requirements.broken
    ranked = sorted(values, key=lambda key: values[key][first.name])
    return list(islice((key for key in ranked if not broken(limited_values(definition, values, key))), 2))
