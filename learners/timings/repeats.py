"""How many runs a configuration gets."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from perfcamp.learners.timings.floor import median_error, plain_deviation, robust_deviation

# A run is far off from so many robust standard deviations, and from this share of the median.
_FAR_DEVIATIONS, _LEAST_FAR = 5, 0.1


@dataclass(frozen=True)
class Repeats:
    """The rule for when a configuration has had enough runs."""

    least: int
    most: int
    precision: float = 0.0  # the expected relative error of the median that is good enough

    def suffice(self, metrics: Sequence[Sequence[float]]) -> bool:
        """From each metric's values, of which there are at least `least` and fewer than `most`."""
        return all(_uncertainty(values) <= self.precision for values in metrics)


def _uncertainty(values: Sequence[float]) -> float:
    """Raised for few runs, which may agree by luck. One in five may be far off, as the median allows."""
    count, middle = len(values), statistics.median(values)
    limit = max(_FAR_DEVIATIONS * robust_deviation(values), _LEAST_FAR * abs(middle))
    outlying = min(sum(abs(value - middle) > limit for value in values), count // 5)
    kept = sorted(values, key=lambda value: abs(value - middle))[: count - outlying]
    size = abs(middle) or statistics.fmean(map(abs, values)) or 1.0
    inflation = math.sqrt((len(kept) - 1) / max(len(kept) - 2, 0.25))
    return plain_deviation(kept) / size * inflation * median_error(count)
