"""Describing the measured configurations to a goal that chooses the repeats."""

import statistics
from collections.abc import Collection, Sequence

from perfcamp.inventory.campaigns.definition import Definition
from perfcamp.inventory.spaces.space import Key
from perfcamp.orchestrator.aims.rounds.candidates import UnmeasuredSpace
from perfcamp.orchestrator.aims.rounds.snapshot import Repeatable, RunsSoFar
from perfcamp.orchestrator.loop.costs import CostHistory

_LEADERS = 3


def runs_so_far(
    definition: Definition,
    left: UnmeasuredSpace,
    costs: CostHistory,
    pending: Collection[Key],
    audited: Sequence[Key],
    surprises: Collection[Key],
) -> RunsSoFar:
    history, metrics, first = left.history, definition.learned, definition.learned[0]
    values, seconds = history.measurements(), costs.run_seconds()
    # The audited ones are uniform draws, and so cost what a further draw would.
    average = statistics.fmean([seconds[key] for key in audited or values if key in seconds] or [1.0])
    ranked = sorted(values, key=lambda key: values[key][first], reverse=definition.goal(first) == "max")
    noises = list(map(history.estimator.noise, metrics))
    rows = [
        Repeatable(
            history.drawn[key].configuration,
            runs=len(runs := history.timings[key]) + (1 if key in pending else 0),
            age=history.runs - history.last_runs[key],
            cost=seconds.get(key, average) / average,
            is_pending=key in pending,
            is_split=any(history.estimator.is_split(name, runs) for name in metrics),
            is_surprise=key in surprises,
            is_leader=key in ranked[:_LEADERS],
        )
        for key in values
    ]
    places, draw_cost = {key: place for place, key in enumerate(values)}, 1.0
    if costs.build_seconds and audited:
        unbuilt = [
            costs.build_of(history.space.key(configuration)) not in costs.built for configuration in left.pool
        ]
        draw_cost += statistics.fmean(unbuilt or [0]) * costs.build_seconds / average
    return RunsSoFar(
        rows,
        [noise.error for noise in noises],
        noises[0].configurations,
        [places[key] for key in audited],
        draw_cost,
    )
