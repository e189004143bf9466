"""The noise floor: how far a configuration's median is from its true value, judged from its repeats."""

import math
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

_SURE = 2.6  # standard errors
_ROBUST_UP_TO = 100

EXPENSIVE = 2  # times the average run, from which a configuration is the last choice for a repeat
# A target this many times the floor leaves the model some room for error of its own.
NOISE_HEADROOM = 1.5

# The expected median absolute deviation of a few normal values, in deviations.
_DEVIATIONS = {2: 0.564, 3: 0.453, 4: 0.496, 5: 0.555}


@dataclass(frozen=True)
class NoiseFloor:
    """How much the repeats of a configuration vary, and the error that this leaves in their median."""

    deviation: float  # of one run, as a fraction of its value
    least: float  # that it surely is
    repeats: int

    @property
    def floor(self) -> float:
        """The mean relative error that a perfect model would have on such measurements."""
        return self.deviation * median_error(self.repeats)

    def is_above(self, target: float) -> bool:
        return self.least * median_error(self.repeats) > target

    def repeats_for(self, target: float) -> int | None:
        """None if it would take more than a thousand."""
        enough = (
            n
            for n in range(self.repeats + 1, 1001)
            if NOISE_HEADROOM * self.deviation * median_error(n) <= target
        )
        return next(enough, None)


def floor_of(runs: Iterable[Sequence[float]], repeats: int | None) -> NoiseFloor | None:
    """From each configuration's runs, for measurements that will have `repeats`, or as many as these had.

    None if none was repeated.
    A lone wild run is disregarded at first, as the median disregards it. In a large sample it counts, since
    noise of two distinct speeds looks just the same.
    """
    repeated = [values for values in runs if len(values) > 1 and min(values) > 0]
    if not repeated:
        return None
    spread = robust_deviation if len(repeated) <= _ROBUST_UP_TO else plain_deviation
    deviations = [spread(values) / statistics.median(values) for values in repeated]
    mean = statistics.fmean(deviations)
    doubt = _SURE * statistics.stdev(deviations) / math.sqrt(len(deviations)) if len(deviations) > 1 else mean
    if repeats is None:  # the fixed count that would be as precise
        floor = statistics.fmean(
            deviation * median_error(len(values))
            for deviation, values in zip(deviations, repeated, strict=True)
        )
        repeats = min(
            range(2, max(map(len, repeated)) + 1), key=lambda count: abs(mean * median_error(count) - floor)
        )
    return NoiseFloor(mean, mean - doubt, repeats)


def robust_deviation(values: Sequence[float]) -> float:
    middle, count = statistics.median(values), len(values)
    typical = statistics.median(abs(value - middle) for value in values)
    return typical / _DEVIATIONS.get(count, 0.675 * (1 - 0.9 / count))


def plain_deviation(values: Sequence[float]) -> float:
    mean, count = statistics.fmean(values), len(values)
    return statistics.fmean(abs(value - mean) for value in values) / math.sqrt(2 / math.pi * (1 - 1 / count))


def deviation_by_steps(steps: Sequence[float]) -> float:
    """Of one run, from the distances between successive ones, which drift hardly widens. Raised for few."""
    return statistics.median(steps) / 0.954 * (1 + 3 / len(steps)) if steps else math.inf


def median_error(count: int) -> float:
    """The mean absolute error of the median of so many normal values, in deviations."""
    return 1 / math.sqrt(count + (0.5 if count % 2 else 1.25))
