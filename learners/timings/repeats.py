"""How many runs a configuration gets, and which of them are outliers."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from learners.stopping.noise import median_error, plain_deviation, robust_deviation

_WILD = 5  # deviations
_LEAST_WILD = 0.1  # of the median


@dataclass(frozen=True)
class Repeats:
    least: int
    most: int
    precision: float = 0.0  # the expected relative error of the median that is good enough

    def suffice(self, metrics: Sequence[Sequence[float]]) -> bool:
        """From each metric's values."""
        count = len(metrics[0])
        if not self.least <= count < self.most:
            return count >= self.most
        return all(_uncertainty(values) <= self.precision for values in metrics)


def outliers(values: Sequence[float]) -> list[bool]:
    if len(values) < 3:
        return [False] * len(values)
    middle = statistics.median(values)
    limit = max(_WILD * robust_deviation(values), _LEAST_WILD * abs(middle))
    return [abs(value - middle) > limit for value in values]


def _uncertainty(values: Sequence[float]) -> float:
    """Raised for few runs, which may agree by luck. One in five may be an outlier, as the median allows."""
    count, middle = len(values), statistics.median(values)
    wild = min(sum(outliers(values)), count // 5)
    kept = sorted(values, key=lambda value: abs(value - middle))[: count - wild]
    size = abs(middle) or statistics.fmean(map(abs, values)) or 1.0
    luck = math.sqrt((len(kept) - 1) / max(len(kept) - 2, 0.25))
    return plain_deviation(kept) / size * luck * median_error(count)
