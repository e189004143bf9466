"""The scales on which a process may see a metric."""

from dataclasses import dataclass

import numpy as np
from scipy.special import exprel

from perfcamp.learners.errors import Floats

# How many deviations beyond the measured range a warped scale may predict, towards its pole and away from it.
_NEAR, _FAR = 0.3, 3


@dataclass(frozen=True)
class Warp:
    """From levels, which are a metric's logarithms, to standardized Box-Cox values and back.

    Effects multiply at power 0, add up at power 1, and add up as rates at power -1.
    """

    power: float
    origin: float
    centre: float
    spread: float
    low: float
    high: float

    @classmethod
    def learn(cls, levels: Floats, power: float) -> "Warp":
        origin, spread = float(levels.mean()), float(levels.std())
        transformed = _box_cox(levels - origin, power)
        low = float(levels.min()) - _FAR * spread
        high = float(levels.max()) + (_FAR if power > 0 else _NEAR) * spread
        return cls(power, origin, float(transformed.mean()), float(transformed.std()), low, high)

    def apply(self, levels: Floats) -> Floats:
        return (_box_cox(levels - self.origin, self.power) - self.centre) / (self.spread or 1)

    def apply_to_variances(self, levels: Floats, variances: Floats) -> Floats:
        """The variances of values that are measured at these levels, on the warped scale."""
        return variances * (np.exp(self.power * (levels - self.origin)) / (self.spread or 1)) ** 2

    def undo(self, means: Floats, variances: Floats) -> tuple[Floats, Floats]:
        transformed = means * self.spread + self.centre
        if self.power == 0:
            return transformed + self.origin, variances * self.spread**2
        levels = np.log(np.maximum(1 + self.power * transformed, 1e-12)) / self.power + self.origin
        levels = np.clip(levels, self.low, self.high)
        return levels, variances * (self.spread * np.exp(self.power * (self.origin - levels))) ** 2


def _box_cox(levels: Floats, power: float) -> Floats:
    return np.asarray(levels * exprel(power * levels))
