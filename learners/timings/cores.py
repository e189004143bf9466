"""Correcting runs to their host's typical speed, with their cores to themselves."""

import math
import operator
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

WILD = 4  # deviations, at which a fit clips the error of a run
LEAST_EVIDENCE = 2.5  # for learned slopes: the logarithm of the likelihood ratio on held-out repeats

_OWN_SLOPES_FROM = 10  # runs, from which a configuration may follow its cores in a way of its own
_OWN_SLOPES = (0.15, 0.5, 0.3)  # how far such slopes usually are from the campaign's
_MOST_TAKEN = 0.98


class CoreState(NamedTuple):
    """What the probe has seen of a run's cores while it ran."""

    probe: float  # the seconds that its loop took
    taken: float = 0.0  # the share of the run's wall time that it waited for other processes
    uneven: float = 0.0  # the share that its unluckiest thread waited beyond that
    working: float = 1.0  # the share of the remaining time that it was on a core, and not asleep
    threads: float = 1.0  # how many cores it wanted at once, on average
    own_effect: float = 0.0  # the logarithm of the loop's time at the run's end, over that just afterwards


class Disturbance(NamedTuple):
    """The logarithms of the factors by which a run's cores would slow the simplest program."""

    waiting: float
    uneven_waiting: float  # which holds up threads that have fixed shares of the work, and no others
    slowness: float


OptionSlopes = Mapping[str, Mapping[str, float]]  # by option, and by the text of its value


class Response(NamedTuple):
    """How a metric follows each part of a `Disturbance`, as slopes in the logarithms."""

    waiting: float
    uneven_waiting: float = 0.0
    slowness: float = 0.0
    noise: float | None = None  # the deviation of a run that is left, if the slopes were fitted
    is_cpu_time: bool = False  # so that sleep is no part of it
    # Where a run's waiting is too inexact to go by, it counts as the usual one, as far as this slack allows.
    slack: float = 0.0
    usual_waiting: float = 0.0  # of a run that never sleeps
    by_option: OptionSlopes | None = None  # what a configuration's values add to `slowness`

    def slopes(self, options: Mapping[str, object]) -> list[float]:
        """Those of one configuration."""
        shifts = (shifts.get(str(options.get(name)), 0) for name, shifts in (self.by_option or {}).items())
        return [self.waiting, self.uneven_waiting, self.slowness + sum(shifts)]


class OwnEffect(NamedTuple):
    """How much programs slow the probe themselves, as by a thread on the same core, or by vector units.

    That is a cost of the program, and must not be corrected away.
    """

    mean: float = 0.0
    mean_threads: float = 0.0  # of their logarithms
    by_threads: float = 0.0  # a slope in that logarithm
    trust: float = 0.0  # the variance between configurations, over that between the runs of one

    def of(self, states: Sequence[CoreState]) -> float:
        """That of one configuration, beyond the campaign's mean."""
        if not (states and (self.by_threads or self.trust)):
            return 0.0
        threads = statistics.fmean(math.log(state.threads) for state in states)
        expected, weight = self.by_threads * (threads - self.mean_threads), self.trust * len(states)
        seen = statistics.fmean(state.own_effect for state in states) - self.mean
        return (expected + weight * seen) / (1 + weight)


Seen = tuple[str, CoreState]  # a run's host, and its state


@dataclass(frozen=True)
class CoreScale:
    """The factors by which the state of their cores has changed a campaign's runs."""

    typical: Mapping[str, float] = field(default_factory=dict)  # by host, the probe's mean logarithm
    responses: Mapping[str, Response] = field(default_factory=dict)  # of the metrics that are corrected
    own_effect: OwnEffect = field(default_factory=OwnEffect)
    working: float = 1.0  # the mean of the runs

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> "CoreScale":
        responses = {metric: Response(*fields) for metric, fields in data["responses"].items()}
        return cls(data["typical"], responses, OwnEffect(*data["own_effect"]), data["working"])

    def disturbances(self, runs: Sequence[Seen], is_cpu_time: bool) -> list[Disturbance]:
        """Of the runs of one configuration."""
        own, found = self.own_effect.of([state for _, state in runs]), []
        for host, state in runs:
            waiting = -math.log1p(-min(state.taken, _MOST_TAKEN))
            slower = math.log(state.probe) - self.typical[host] - own if host in self.typical else 0.0
            working = 1.0 if is_cpu_time else state.working
            slowness = -math.log(1 - working + working * math.exp(-slower))
            uneven = -math.log1p(-min(state.taken + state.uneven, _MOST_TAKEN)) - waiting
            found.append(Disturbance(waiting, uneven, slowness))
        return found

    def factors(
        self, metric: str, runs: Sequence[Seen], values: Sequence[float], options: Mapping[str, object]
    ) -> list[float]:
        """Of the runs of one configuration. `values` are theirs, on one scale for all hosts."""
        response = self.responses[metric]
        disturbances = self.disturbances(runs, response.is_cpu_time)
        if response.slack and runs:
            usual = response.usual_waiting * statistics.fmean(state.working for _, state in runs)
            disturbances = [
                each._replace(
                    waiting=min(max(usual, each.waiting - response.slack), each.waiting + response.slack)
                )
                for each in disturbances
            ]
        slopes = response.slopes(options)
        if len(runs) >= _OWN_SLOPES_FROM and response.noise and min(values) > 0:
            slopes = _own_slopes(disturbances, values, slopes, response.noise)
        return [math.exp(sum(map(operator.mul, slopes, disturbance))) for disturbance in disturbances]


def _own_slopes(
    disturbances: Sequence[Disturbance], values: Sequence[float], usual: Sequence[float], noise: float
) -> list[float]:
    """A ridge regression, which draws a configuration's slopes towards the campaign's."""
    import numpy as np  # late, for `perfcamp status`

    columns = np.array(disturbances)
    left = np.log(values) - columns @ usual
    left -= np.median(left)
    noise = max(noise, 1.48 * float(np.median(np.abs(left))))
    columns -= columns.mean(axis=0)
    ridge = np.diag((noise / np.array(_OWN_SLOPES)) ** 2)
    changes = np.linalg.solve(columns.T @ columns + ridge, columns.T @ left.clip(-WILD * noise, WILD * noise))
    return list((usual + changes).tolist())
