"""Learning from a campaign's repeats how its metrics follow the state of the cores.

If taking off all the time that other processes took makes repeats agree less, a run loses only the usual
share of that time, and any wait far beyond the usual share.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from perfcamp.learners.errors import Floats
from perfcamp.learners.timings.cores import LEAST_EVIDENCE, CoreScale, CoreState, OwnEffect, Response, Seen
from perfcamp.learners.timings.option_slopes import learn_option_slopes
from perfcamp.learners.timings.scale import Timing, options_of
from perfcamp.learners.timings.typical import DEVIATIONS_PER_ERROR

# The slopes that are expected before any repeat, and their deviations. Of a printed metric nothing is known.
_OF_WALL_TIME = np.array([1.0, 0.5, 0.6]), np.array([0.1, 0.4, 0.4])
_OF_CPU_TIME = np.array([0, 0, 0.6]), np.array([0.1, 0.4, 0.4])
_OF_OTHERS = np.zeros(3), np.array([0.8, 0.4, 0.8])
_LEAST_NOISE = 0.01  # of a run. Less is not worth correcting.
_LEAST_REPEATS, _MANY_REPEATS = 3, 20
_SLACKS = (0.05, 0.1)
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
    parts = [contrasts_of(scale, metric, [runs], is_cpu_time) for runs in configurations]
    contrasts = np.concatenate([np.empty((0, 4)), *parts])
    disturbances, raw, count = contrasts[:, :3], contrasts[:, 3], len(contrasts)
    response, left = None, raw
    if is_wall_time and mean_taken >= _LEAST_NOISE:
        response, left = _without_waiting(scale, metric, configurations, raw, mean_taken)
    if count < _LEAST_REPEATS or (error := min(_sizes(raw)[0], _sizes(left)[0])) < _LEAST_NOISE:
        return response
    expected = _OF_WALL_TIME if is_wall_time else _OF_CPU_TIME if is_cpu_time else _OF_OTHERS
    slopes, held_out = _regression(disturbances, raw, *expected)
    owners = np.repeat(np.arange(len(parts)), list(map(len, parts)))
    options = list(map(options_of, configurations))
    by_option, held_out = learn_option_slopes(disturbances[:, 2], held_out, owners, options)
    mean, root_mean_square = _sizes(held_out)
    if mean > error * math.exp(-LEAST_EVIDENCE / count) or root_mean_square > _sizes(raw)[1]:
        return response
    waiting, uneven_waiting, slowness = slopes.round(3).tolist()
    noise = round(_deviation(mean), 3)
    return Response(waiting, uneven_waiting, slowness, noise, is_cpu_time, by_option=by_option or None)


def _without_waiting(
    scale: CoreScale, metric: str, configurations: Sequence[Sequence[Timing]], raw: Floats, mean_taken: float
) -> tuple[Response | None, Floats]:
    """The response with the least slack that adds no noise, and the contrasts that it leaves.

    One with slack still takes off the probe's own share of the core, and a burst of other work.
    """
    if len(raw) < _LEAST_REPEATS:
        return Response(1.0), raw
    tolerance = 0.5 / math.sqrt(len(raw)) if len(raw) < _MANY_REPEATS else 1e-9
    usual = round(min(mean_taken / max(scale.working, mean_taken), _SLACKS[-1]), 3)
    for response in (Response(1.0), *(Response(1.0, slack=slack, usual_waiting=usual) for slack in _SLACKS)):
        left = _contrasts_left(replace(scale, responses={metric: response}), metric, configurations)
        if (_sizes(left) <= _sizes(raw) * (1 + tolerance)).all():
            return response, left
    return None, raw


def _contrasts_left(scale: CoreScale, metric: str, configurations: Sequence[Sequence[Timing]]) -> Floats:
    """Those of the logarithms, once this scale has corrected the runs."""
    found = []
    for runs in configurations:
        seen, values = _probed(metric, runs)
        corrected = np.divide(values, scale.factors(metric, seen, values, options_of(runs)))
        found += _contrasts(seen, [[math.log(value)] for value in corrected])
    return np.ravel(found)


def contrasts_of(
    scale: CoreScale, metric: str, configurations: Sequence[Sequence[Timing]], is_cpu_time: bool
) -> Floats:
    """For each repeat, how its disturbance and its logarithm differ from those of the earlier runs."""
    found = []
    for runs in configurations:
        seen, values = _probed(metric, runs)
        pairs = zip(scale.disturbances(seen, is_cpu_time), values, strict=True)
        found += _contrasts(seen, [[*disturbance, math.log(value)] for disturbance, value in pairs])
    return np.array(found, dtype=float).reshape(-1, 4)


def _probed(metric: str, runs: Sequence[Timing]) -> tuple[list[Seen], list[float]]:
    """The states and the values of the runs that have a state and a positive value."""
    usable = [(run, run.cores) for run in runs if run.cores and run.metrics.get(metric, 0) > 0]
    return [(run.host, state) for run, state in usable], [run.metrics[metric] for run, _ in usable]


def _contrasts(runs: Sequence[Seen], rows: Sequence[Sequence[float]]) -> list[list[float]]:
    """Of the figures in `rows`, which has a row for each of one configuration's runs.

    These are Helmert's contrasts, which are independent and have the variance of a single run. Only runs
    on one host are compared.
    """
    found = []
    earlier: dict[str, tuple[int, list[float]]] = {}  # by host, the count and the sums
    for (host, _), row in zip(runs, rows, strict=True):
        count, sums = earlier.get(host, (0, [0.0] * len(row)))
        if count:
            weight = math.sqrt(count / (count + 1))
            found.append([weight * (cell - total / count) for cell, total in zip(row, sums, strict=True)])
        earlier[host] = count + 1, [cell + total for cell, total in zip(row, sums, strict=True)]
    return found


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
) -> tuple[Floats, Floats]:
    """A Bayesian one with Huber's weights. Also gives the error of each target when it is left out."""
    targets = targets - columns @ expected
    weights, error = np.ones(len(targets)), float(np.abs(targets).mean())
    for _ in range(_ROUNDS):
        weighted = columns * (weights / _deviation(error) ** 2)[:, None]
        covariance = np.linalg.inv(weighted.T @ columns + np.diag(deviations**-2))
        slopes = covariance @ (weighted.T @ targets)
        residuals, leverages = targets - columns @ slopes, (weighted @ covariance * columns).sum(axis=1)
        held_out = residuals / (1 - leverages)
        error = float(np.abs(held_out).mean())
        weights = _HUBER / np.maximum(np.abs(residuals) / _deviation(error), _HUBER)
    return expected + slopes, held_out


def _sizes(errors: Floats) -> Floats:
    """Their mean size, which a few wild runs hardly move, and their root mean square, which they do."""
    return np.array([np.abs(errors).mean(), np.sqrt((errors**2).mean())])


def _deviation(error: float) -> float:
    return max(DEVIATIONS_PER_ERROR * error, _LEAST_NOISE)
