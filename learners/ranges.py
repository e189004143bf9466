"""The values that a metric can have, as far as its measurements and its name show."""

import math
import re
from typing import NamedTuple

import numpy as np

from perfcamp.learners.errors import Floats

_SHARES = re.compile(
    r"accuracy|precision|recall|auc|f1|share|fraction|(hit|miss|success).?rat(e|io)", re.IGNORECASE
)
_PERCENTAGES = re.compile(r"%|percent(age)?\b|pct", re.IGNORECASE)


class PossibleRange(NamedTuple):
    """The limits of a metric. `least` stands in for an impossible prediction of one that is never zero."""

    low: float
    high: float
    least: float | None = None

    @classmethod
    def of(cls, metric: str, values: Floats) -> "PossibleRange":
        """A metric keeps the sign that it has always had. A share ends at 1, or as a percentage at 100."""
        lowest, highest = float(values.min()), float(values.max())
        if lowest < 0:
            return cls(-math.inf, 0.0 if highest <= 0 else math.inf)
        is_share, is_percentage = bool(_SHARES.search(metric)), bool(_PERCENTAGES.search(metric))
        if is_share and not is_percentage and highest <= 1:
            return cls(0.0, 1.0, lowest or None)
        return cls(0.0, 100.0 if (is_share or is_percentage) and highest <= 100 else math.inf, lowest or None)

    def values(self, predicted: Floats) -> Floats:
        possible = predicted if self.least is None else np.where(predicted > 0, predicted, self.least)
        return self.ends(possible)

    def ends(self, predicted: Floats) -> Floats:
        """Clips the ends of intervals, which may reach the limit itself."""
        return np.asarray(np.clip(predicted, self.low, self.high), dtype=float)
