"""How fast each host is, and when that changed, from reference configurations that are run again and again.

A run is taken to be its configuration's value times a factor for its host and period of time.
"""

import math
import statistics
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from learners.stopping.noise import deviation_by_steps

_WINDOWS = (4, 8, 16, 32)  # the latest so many are compared with those before
_LEAST_BEFORE, _LEAST_AFTER = 4, 3
_LEAST_CHANGE, _LEAST_DIFFERENCE = math.log(1.05), math.log(1.01)
_SURE_CHANGE, _SURE_DIFFERENCE, _SUSPECT = 4, 2, 3  # standard errors
_ENOUGH = 120  # runs of a period. More would hardly change its factor.
_FIT_ROUNDS = 4


class Observation(NamedTuple):
    """One run of a reference configuration."""

    when: float  # by its host's clock
    reference: int
    logarithm: float


class SpeedPeriod(NamedTuple):
    """A span of time in which a host kept one speed.

    Between one period's `last` and the next one's `first`, the speed is unknown.
    """

    first: float | None
    last: float | None
    factor: float


class HostSpeeds:
    """Estimates each host's speed in one metric, and detects when it changes.

    `breaks` holds for each host the times at which its later periods begin.
    """

    def __init__(self, breaks: dict[str, list[float]]) -> None:
        self.breaks = breaks
        self._periods: dict[str, list[list[Observation]]] = {}
        self._differences: list[float] = []  # between two runs of a reference on a host, one after the other
        self._latest: dict[tuple[str, int], float] = {}

    @property
    def hosts(self) -> list[str]:
        return list(self._periods)

    def current(self, host: str) -> list[Observation]:
        return self._periods.get(host, [[]])[-1]

    def restore(self, host: str, observation: Observation) -> None:
        """Adds one that has been judged before."""
        periods, breaks = self._periods.setdefault(host, [[]]), self.breaks.get(host, [])
        if len(periods) <= len(breaks) and observation.when >= breaks[len(periods) - 1] and periods[-1]:
            periods.append([])
        periods[-1].append(observation)
        if (before := self._latest.get((host, observation.reference))) is not None:
            self._differences = [*self._differences[-_ENOUGH:], abs(observation.logarithm - before)]
        self._latest[host, observation.reference] = observation.logarithm

    def add(self, host: str, observation: Observation) -> bool:
        """Whether that may have changed a factor."""
        self.restore(host, observation)
        period = self.current(host)
        if (place := self._change(period)) is not None:
            self._periods[host][-1:] = [period[:place], period[place:]]
            self.breaks.setdefault(host, []).append(period[place].when)
        return len(self.current(host)) <= _ENOUGH

    def is_suspect(self, host: str) -> bool:
        """Whether the host's latest run was far enough off to look again at once."""
        period = self.current(host)
        off = _offsets(period[:-_LEAST_AFTER][:_ENOUGH], period[-1:])
        return bool(off) and abs(off[0]) > max(_LEAST_CHANGE, _SUSPECT * self._deviation())

    def factors(self, base: str) -> dict[str, list[SpeedPeriod]]:
        """Over the first period of the host `base`. A difference that may be chance counts as none."""
        samples = {
            (host, number): period[:_ENOUGH]
            for host, periods in self._periods.items()
            for number, period in enumerate(periods)
        }
        levels = _levels(samples) if len(samples) > 1 else dict.fromkeys(samples, 0.0)
        found: dict[str, list[SpeedPeriod]] = {}
        for (host, number), sample in samples.items():
            shift, periods = levels[host, number] - levels[base, 0], self._periods[host]
            standard_error = self._deviation() * math.sqrt(1 / len(sample) + 1 / len(samples[base, 0]))
            factor = (
                math.exp(shift)
                if abs(shift) > max(_LEAST_DIFFERENCE, _SURE_DIFFERENCE * standard_error)
                else 1.0
            )
            first = sample[0].when if number else None
            last = periods[number][-1].when if number + 1 < len(periods) else None
            found.setdefault(host, []).append(SpeedPeriod(first, last, factor))
        return found

    def _deviation(self) -> float:
        return deviation_by_steps(self._differences)

    def _change(self, period: list[Observation]) -> int | None:
        for size in (size for size in _WINDOWS if len(period) >= size + _LEAST_BEFORE):
            before = period[: min(len(period) - size, _ENOUGH)]
            if len(off := _offsets(before, period[-size:])) < size:
                continue
            shift, error = (
                statistics.median(off),
                1.25 * self._deviation() * math.sqrt(1 / size + 1 / len(before)),
            )
            agreeing = sum(one / shift > 0.4 for one in off) if shift else 0
            if abs(shift) > max(_LEAST_CHANGE, _SURE_CHANGE * error) and agreeing > 0.75 * size:
                start = max(len(period) - 2 * size, _LEAST_BEFORE)
                return start + _best_split(_offsets(before, period[start:], missing=0.0), shift)
        return None


def _offsets(
    before: Iterable[Observation], runs: Iterable[Observation], missing: float | None = None
) -> list[float]:
    """How far each run is from the earlier ones of its reference."""
    usual = _medians((one.reference, one.logarithm) for one in before)
    found = (one.logarithm - usual[one.reference] if one.reference in usual else missing for one in runs)
    return [one for one in found if one is not None]


def _best_split(offsets: Sequence[float], shift: float) -> int:
    def misfit(place: int) -> float:
        return sum(map(abs, offsets[:place])) + sum(abs(one - shift) for one in offsets[place:])

    return min(range(len(offsets) - _LEAST_AFTER + 1), key=misfit)


def _levels(samples: Mapping[tuple[str, int], list[Observation]]) -> dict[tuple[str, int], float]:
    """Fits the references' values and the periods' levels in turn."""
    levels = dict.fromkeys(samples, 0.0)
    fullest = sorted(samples, key=lambda name: len(samples[name]), reverse=True)[:8]
    for _ in range(_FIT_ROUNDS):
        values = _medians(
            (one.reference, one.logarithm - levels[name]) for name in fullest for one in samples[name]
        )
        for name, sample in samples.items():
            offsets = sorted(
                one.logarithm - values[one.reference] for one in sample if one.reference in values
            )
            cut = (len(offsets) + 1) // 4
            levels[name] = statistics.fmean(offsets[cut : len(offsets) - cut] or [0.0])
    return levels


def _medians(pairs: Iterable[tuple[int, float]]) -> dict[int, float]:
    groups: dict[int, list[float]] = {}
    for name, value in pairs:
        groups.setdefault(name, []).append(value)
    return {name: statistics.median(values) for name, values in groups.items()}
