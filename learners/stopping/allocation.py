"""How many runs each audited configuration should get, so that the target is met in the least machine time.

A new configuration teaches the model and tests it. A repeat only tells the model's error from noise.

For each plan, `allocate` forecasts the further draws that the bound would need, and adds up the machine time
of the repeats and the draws. The campaign follows the cheapest plan for one round. Within a plan, a
configuration's runs are proportional to the inverse square root of its cost.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from perfcamp.learners.errors import Floats
from perfcamp.learners.stopping.audit import MIN_AUDITED, Audit, PlannedNoise
from perfcamp.learners.timings.floor import EXPENSIVE

MOST_RUNS = 20

# The runs of a configuration of average cost, in the plans that are compared.
_LEVELS = (0, 1, 1.5, 2, 3, 4, 6, 9, 14, MOST_RUNS)
_LEAST_COST = 0.25  # of the average. What is cheaper still gets no more runs for it.
# On a noisy machine, new configurations count so many times in a plan's cost. What they gain is a poor
# forecast there, so at their true price a campaign keeps putting off its repeats. In simulations, 8 to 30
# took the least time.
_DRAW_PENALTY = 8
_NOISY = 0.5  # a run's noise over the target, from which a machine counts as noisy
_PROMISING = 0.85  # the error that the model expects, over the target


class RunCosts(NamedTuple):
    """The machine time of runs, as multiples of the average run."""

    repeats: Sequence[float]  # for each audited configuration
    draw: float = 1.0  # a new configuration, with its build if it needs one


class Allocation(NamedTuple):
    """The cheapest plan that was found."""

    audit: Audit  # with the noise that this plan leaves
    runs: list[int]  # that each audited configuration should have by now
    draws: int | None  # that it takes besides. None if the target is not in sight.


def allocate(
    audit: Audit,
    noise: float,
    runs: Sequence[int],
    run_costs: RunCosts,
    target: float,
    rows: int,
    room: float,
) -> Allocation:
    """`noise` is that of a single run, and `runs` are those of each audited configuration so far.

    `rows` is the size of the sample, and `room` is how many more configurations a limit allows.
    """
    had, costs = np.array(runs, dtype=float), np.maximum(run_costs.repeats, _LEAST_COST)
    plans, is_noisy = [], noise > _NOISY * target
    draw_cost = run_costs.draw * (_DRAW_PENALTY if is_noisy else 1)
    if is_noisy and audit.expected < _PROMISING * target and len(had) >= MIN_AUDITED:
        # Single runs cannot tell whether the model is as good as it expects to be, and a second run can.
        had[-audit.window() :] = np.maximum(had, 1 + (costs <= EXPENSIVE))[-audit.window() :]
    least = had.astype(int).tolist()
    for level in _LEVELS if noise and len(had) else (0,):
        wanted = np.clip(np.round(level / np.sqrt(costs)), 1, MOST_RUNS)  # Neyman allocation
        recent = np.maximum(wanted, had)[-audit.window() :]
        planned = replace(audit, planned_noise=_planned_noise(noise, recent))
        draws = 0 if planned.meets_without_draws(target) else planned.forecast(target, rows, 0)
        if draws is None:
            continue
        # What will have left the audit by then is not worth a repeat.
        gone = max(len(had) + draws - audit.window(draws), 0)
        total = np.where(np.arange(len(had)) >= gone, np.maximum(wanted, had), had)
        later = min(draws, audit.window(draws)) * float(((wanted - 1) * costs).sum()) / max(len(had), 1)
        cost = float((total - had) @ costs) + draws * draw_cost + later
        plans.append((draws > room, cost, Allocation(planned, total.astype(int).tolist(), draws)))
    if not plans:
        return Allocation(
            replace(audit, planned_noise=_planned_noise(noise, np.full(1, MOST_RUNS))), least, None
        )
    is_beyond_limit, _, best = min(plans, key=lambda plan: plan[:2])
    return best._replace(runs=least) if is_beyond_limit else best


def runs_for(noise: float, error: float) -> int:
    """That bring the noise of a single run down to this error."""
    return min(max(math.ceil((noise / error) ** 2), 1), MOST_RUNS) if error else MOST_RUNS if noise else 1


def _planned_noise(noise: float, runs: Floats) -> PlannedNoise:
    errors = noise / np.sqrt(runs)
    return (
        PlannedNoise(float(errors.mean()), float((errors * (runs > 1)).mean()))
        if len(runs)
        else PlannedNoise()
    )
