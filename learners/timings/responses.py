"""Learning from a campaign's repeats how its metrics follow the state of the cores."""

import math
from collections.abc import Sequence

import numpy as np

from perfcamp.learners.errors import Floats
from perfcamp.learners.timings.cores import CoreScale, CoreState, OwnEffect, Response
from perfcamp.learners.timings.scale import Timing
from perfcamp.learners.timings.typical import DEVIATIONS_PER_ERROR

# The slopes that are expected before any repeat, and their deviations. Of a printed metric nothing is known.
_OF_WALL_TIME = np.array([1.0, 0.5, 0.6]), np.array([0.1, 0.4, 0.4])
_OF_CPU_TIME = np.array([0, 0, 0.6]), np.array([0.1, 0.4, 0.4])
_OF_OTHERS = np.zeros(3), np.array([0.8, 0.4, 0.8])
_LEAST_NOISE = 0.01  # of a run. Less is not worth correcting.
_LEAST_REPEATS = 3
_LEAST_EVIDENCE = 2.5  # for learned slopes: the logarithm of the likelihood ratio on held-out repeats
_HUBER, _ROUNDS = 1.5, 6
_SURE = 2  # standard errors


def learn_response(
    scale: CoreScale,
    metric: str,
    configurations: Sequence[Sequence[Timing]],
    is_wall_time: bool,
    is_cpu_time: bool,
    mean_taken: float,
) -> Response | None:
    """None if no correction makes repeats agree better.

    Slopes are judged on repeats that they were not fitted to. Without such evidence, wall time still loses
    the time that it has waited for other processes, unless the repeats speak against that.
    """
    contrasts = contrasts_of(scale, metric, configurations, is_cpu_time)
    disturbances, differences, count = contrasts[:, :3], contrasts[:, 3], len(contrasts)
    response, error = None, float(np.abs(differences).mean()) if count else math.inf
    if is_wall_time and mean_taken >= _LEAST_NOISE:
        without = float(np.abs(differences - disturbances[:, 0]).mean()) if count else 0.0
        if count < _LEAST_REPEATS or without <= error * (1 + 0.5 / math.sqrt(count)):
            response, error = Response(1.0), min(error, without)
    if count < _LEAST_REPEATS or error < _LEAST_NOISE:
        return response
    expected = _OF_WALL_TIME if is_wall_time else _OF_CPU_TIME if is_cpu_time else _OF_OTHERS
    slopes, held_out = _regression(disturbances, differences, *expected)
    if held_out > error * math.exp(-_LEAST_EVIDENCE / count):
        return response
    waiting, uneven_waiting, slowness = slopes.round(3).tolist()
    return Response(waiting, uneven_waiting, slowness, round(_deviation(held_out), 3), is_cpu_time)


def contrasts_of(
    scale: CoreScale, metric: str, configurations: Sequence[Sequence[Timing]], is_cpu_time: bool
) -> Floats:
    """For each repeat, how its disturbance and its logarithm differ from those of the earlier runs.

    These are Helmert's contrasts, which are independent and have the variance of a single run. Only runs
    of one configuration on one host are compared.
    """
    found = []
    for runs in configurations:
        seen = [(run, run.cores) for run in runs if run.cores and run.metrics.get(metric, 0) > 0]
        disturbances = scale.disturbances([(run.host, state) for run, state in seen], is_cpu_time)
        earlier: dict[str, tuple[int, list[float]]] = {}  # by host, the count and the sums
        for (run, _), disturbance in zip(seen, disturbances, strict=True):
            row = [*disturbance, math.log(run.metrics[metric])]
            count, sums = earlier.get(run.host, (0, [0.0] * len(row)))
            if count:
                weight = math.sqrt(count / (count + 1))
                found.append([weight * (cell - total / count) for cell, total in zip(row, sums, strict=True)])
            earlier[run.host] = count + 1, [cell + total for cell, total in zip(row, sums, strict=True)]
    return np.array(found, dtype=float).reshape(-1, 4)


def learn_own_effect(configurations: Sequence[Sequence[CoreState]]) -> OwnEffect:
    """By an analysis of variance. What may be chance counts as no effect, so that it adds no noise."""
    sizes = np.array(list(map(len, configurations)))
    if len(sizes) < 2 or sizes.sum() < 2 * _LEAST_REPEATS:
        return OwnEffect()
    places = np.repeat(np.arange(len(sizes)), sizes)
    effects, threads = np.array(
        [(s.own_effect, math.log(s.threads)) for row in configurations for s in row]
    ).T
    threads = (np.bincount(places, threads) / sizes)[places]
    mean, mean_threads = float(effects.mean()), float(threads.mean())
    effects, threads, by_threads = effects - mean, threads - mean_threads, 0.0
    if threads.std() > 0.1:
        slope = float(effects @ threads / (threads @ threads))
        variance = float((effects - slope * threads).var() / (threads @ threads))
        by_threads = slope - variance / slope if slope**2 > _SURE**2 * variance else 0.0
    effects -= by_threads * threads
    means, repeats, trust = np.bincount(places, effects) / sizes, len(effects) - len(sizes), 0.0
    # A single run that ended just as its core changed speed would look like a configuration apart.
    if (is_repeated := sizes > 1).sum() > 1 and repeats >= 2 * _LEAST_REPEATS:
        within = max(float(((effects - means[places]) ** 2).sum()) / repeats, _LEAST_NOISE**2)
        sizes, means = sizes[is_repeated], means[is_repeated]
        ratio = float(sizes @ (means - np.average(means, weights=sizes)) ** 2) / (len(sizes) - 1) / within
        if ratio > math.exp(_SURE * math.sqrt(2 / (len(sizes) - 1) + 2 / repeats)):
            trust = (ratio - 1) / float(sizes.mean())
    return OwnEffect(mean, mean_threads, by_threads, trust) if by_threads or trust else OwnEffect()


def _regression(
    columns: Floats, targets: Floats, expected: Floats, deviations: Floats
) -> tuple[Floats, float]:
    """A Bayesian one with Huber's weights. Also gives the mean error of each target when it is left out."""
    targets = targets - columns @ expected
    weights, error = np.ones(len(targets)), float(np.abs(targets).mean())
    for _ in range(_ROUNDS):
        weighted = columns * (weights / _deviation(error) ** 2)[:, None]
        covariance = np.linalg.inv(weighted.T @ columns + np.diag(deviations**-2))
        slopes = covariance @ (weighted.T @ targets)
        residuals, leverages = targets - columns @ slopes, (weighted @ covariance * columns).sum(axis=1)
        error = float(np.abs(residuals / (1 - leverages)).mean())
        weights = _HUBER / np.maximum(np.abs(residuals) / _deviation(error), _HUBER)
    return expected + slopes, error


def _deviation(error: float) -> float:
    return max(DEVIATIONS_PER_ERROR * error, _LEAST_NOISE)
