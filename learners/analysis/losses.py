"""One figure for a configuration on several workloads: what it loses against each workload's own best."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from perfcamp.inventory.spaces.workloads import Workloads
from perfcamp.learners.direction import cost_sign
from perfcamp.learners.errors import Floats


def losses(values: ArrayLike, bests: Sequence[float], goal: str) -> Floats:
    """The last axis is that of the workloads. 0.1 is 10% more time than the best, or 1/1.1 of its rate.

    A value that is not positive has no ratio, and loses its distance as a share of the larger of the two.
    """
    own, best = np.asarray(values, dtype=float), np.asarray(bests, dtype=float)
    worse, better = (best, own) if goal == "max" else (own, best)
    has_ratio = (own > 0) & (best > 0)
    scales = np.where(has_ratio, better, np.maximum(np.abs(own), np.abs(best)))
    return np.asarray((worse - better) / np.where(scales > 0, scales, 1))


def overall(own: Floats, workloads: Workloads) -> Floats:
    """The weighted mean of the losses, or the worst. There, a workload of half the weight loses half."""
    weights = np.array(workloads.weights)
    return np.asarray(
        (own * weights / weights.max()).max(axis=-1) if workloads.across == "worst" else own @ weights
    )


def typical(values: ArrayLike, workloads: Workloads) -> Floats:
    """The weighted mean over the workloads, which for positive values is the geometric one."""
    own = np.asarray(values, dtype=float)
    if (own > 0).all():
        return np.asarray(np.exp(np.log(own) @ workloads.weights))
    return np.asarray(own @ workloads.weights)


def value_across(values: ArrayLike, bests: Sequence[float], goal: str, workloads: Workloads) -> Floats:
    """In the metric's unit: the typical best, made worse by the overall loss."""
    best, loss = float(typical(bests, workloads)), overall(losses(values, bests, goal), workloads)
    if min(bests) > 0:
        return best / (1 + loss) if goal == "max" else best * (1 + loss)
    return best + cost_sign(goal) * (float(np.abs(bests).mean()) or 1) * loss
