"""The confident rule: an upper bound on the true error, from predictions that were made before measuring.

The estimate is the mean error of the later half of those predictions, or of the last twelve if that is more.
The bound adds a margin of two parts, in quadrature. The first part is the sampling error, by Student's t with
Johnson's correction for skew. The second allows for rare errors of 100% by Jeffreys' 95% limit, which is 1.92
/ n if none has been seen in n rows. Gross leave-one-out errors on the training rows raise that limit, and are
added to the estimate at their full size.

The bound is never below the error that a Gaussian process expects of the model, nor below the share of the
space that n uniform draws miss with a probability of 5%. The forecast extrapolates the audit's learning curve
as a power law.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import gammaincinv, stdtrit

from perfcamp.learners.errors import GROSS_ERROR, Floats
from perfcamp.learners.stopping.forecast import HORIZON

MIN_AUDITED = 12

_FEW = 4
_CONFIDENCE = 0.95
_USUAL_SPREAD = 1.1  # of errors, over their mean
_USUAL_CURVE_SLOPE = 0.6  # errors fall as the sample's size to minus this
_NOISE_SPREAD = 0.75  # of the distance of a normal value from its mean, over that distance's mean


class PlannedNoise(NamedTuple):
    """The mean relative noise that audited values will have, once they have had the runs that are planned."""

    noise: float = 0.0
    shown: float = 0.0  # the part that their own repeats will show. A single run shows none.


_NO_NOISE = PlannedNoise()


@dataclass(frozen=True)
class Audit:
    """The evidence on one metric's error, and the estimate, bound and forecast that follow from it.

    A measured error is the model's error plus noise. Their means add in quadrature if both are normal, and
    to more than that if their tails are heavier, so taking the noise out in quadrature errs on the safe side.
    """

    errors: Sequence[float]  # of uniform draws, in the order drawn
    rows: Sequence[int]  # the size of the sample from which each was predicted
    draws: float  # how many uniform draws the sample is worth, for coming across a small region
    remaining: float  # configurations that are not measured
    expected: float  # the error that the model itself expects on those
    gross_errors: float  # the gross errors that the model makes on rows of its own sample, summed
    shown_noise: Sequence[float] = ()  # in each measured value, as far as its own repeats show it
    pooled_noise: Sequence[float] = ()  # the same, going by all of the campaign's repeats
    planned_noise: PlannedNoise = _NO_NOISE

    @property
    def count(self) -> int:
        """Of the errors that the estimate and the bound rest on."""
        return len(self._recent)

    @property
    def estimate(self) -> float | None:
        """Where noise hides the error altogether, the model's own expectation stands in.

        It has none once every configuration is measured, and then the noise does.
        """
        if len(self.errors) < _FEW:
            return None
        least = min(self.expected or math.inf, self._noise)
        return max(_without(float(self._recent.mean()), self._noise), least)

    @property
    def bound(self) -> float | None:
        if self.estimate is None or self.count < MIN_AUDITED:
            return None
        return max(self._bound(self.estimate, self._noise, self.count, self.draws), self.expected)

    @cached_property
    def current_error(self) -> float:
        """The present model's error. The audit lags behind it, and the model's own view may flatter it."""
        if len(self.errors) < _FEW:
            return self.expected
        return math.sqrt(self.expected * self._error_of_last(max(8, len(self.errors) // 3)))

    def window(self, more: int = 0) -> int:
        """How many errors will count after so many more draws. Earlier ones are of much poorer models."""
        return max(MIN_AUDITED, (len(self.errors) + more) // 2)

    def meets_without_draws(self, target: float) -> bool:
        """Whether the planned repeats alone would meet the target."""
        if len(self.errors) < MIN_AUDITED or self.expected > target:
            return False
        return self._after(0, self._error_of_last(self.count)) <= target

    def still_needed(self, target: float, most: int) -> int | None:
        """The further uniform draws that would meet the target if the model stayed as good as it is."""
        first = max(MIN_AUDITED - len(self.errors), 1)
        return next(
            (more for more in range(first, most + 1) if self._after(more, self.current_error) <= target), None
        )

    def active_share(self, target: float) -> float:
        """How much of the next round should improve the model, and not test it."""
        if (
            self._after(max(MIN_AUDITED, self.draws / 2), self.current_error) > target
            or self.expected > target
        ):
            return 0.75 if self.current_error > target else 0.5
        # The model is good enough. If the space needs more looking over anyway, that may as well teach it.
        return 0.5 if _unseen_share(self.draws + MIN_AUDITED) > target else 0.0

    def forecast(self, target: float, rows: int, floor: float) -> int | None:
        """About how many more configurations it will take, or None if the target is not in sight."""
        more = max(MIN_AUDITED - len(self.errors), 1)
        while more <= HORIZON * rows:
            falling = max(self.current_error - floor, 0) * (1 + more / rows) ** -self._curve_slope
            if self._after(more, falling + min(floor, self.current_error)) <= target:
                return more
            more = max(more + 1, int(more * 1.1))
        return None

    @cached_property
    def _recent(self) -> Floats:
        return np.array(self.errors[-self.window() :], dtype=float)

    @cached_property
    def _noise(self) -> float:
        return _mean(self.shown_noise[-self.window() :])

    @cached_property
    def _gross(self) -> float:
        """The part of the estimate that gross errors make up."""
        return float(self._recent[self._recent > GROSS_ERROR].sum()) / max(self.count, 1)

    @cached_property
    def _unseen_gross(self) -> float:
        """How much more the gross errors of a sample like this one may sum to."""
        return float(gammaincinv(self.gross_errors + 0.5, _CONFIDENCE)) - self.gross_errors

    @cached_property
    def _shape(self) -> tuple[float, float]:
        """The errors' deviation over their mean, and their skewness."""
        errors = self._recent
        if len(errors) < MIN_AUDITED or not errors.std() > 0:
            return _USUAL_SPREAD, 0.0
        scores = (errors - errors.mean()) / errors.std()
        return float(errors.std(ddof=1) / errors.mean()), max(float((scores**3).mean()), 0.0)

    @cached_property
    def _curve_slope(self) -> float:
        """The slope of the learning curve, drawn towards the usual one while the audit says little."""
        if len(self.errors) < MIN_AUDITED or self.rows[0] == self.rows[-1]:
            return _USUAL_CURVE_SLOPE
        sizes = np.log(self.rows) - np.log(self.rows).mean()
        levels = np.log(np.add(self.errors, 0.1 * np.mean(self.errors) + 1e-12))
        return float(np.clip((10 * _USUAL_CURVE_SLOPE - sizes @ levels) / (10 + sizes @ sizes), 0.05, 2))

    def _error_of_last(self, count: int) -> float:
        """For planning. Unlike the estimate, it also takes out the noise that single runs must have."""
        noise = _mean(self.pooled_noise[-count:])
        return max(_without(_mean(self.errors[-count:]), noise), min(self.expected, noise))

    def _after(self, more: float, error: float) -> float:
        """The bound after so many more draws, on which the model has this error."""
        (noise, shown), count = self.planned_noise, self.window(int(more))
        if noise and (kept := min(count - int(more), len(self.errors))) > 0:
            # Whether repeats pay depends on the errors that will still count, and not on the model alone.
            error += (self._error_of_last(kept) - error) * kept / count
        mean = math.hypot(error, _without(noise, shown))
        return self._bound(mean, shown, count, self.draws + more)

    def _bound(self, mean: float, noise: float, count: int, draws: float) -> float:
        """Allows for the luck of the draw, and by Jeffreys' limit for rare errors of 100%, seen or not.

        `noise` has been taken out of `mean`, and is itself uncertain.
        """
        spread, skewness = self._shape
        quantile = _quantile(count)
        quantile += skewness * (2 * quantile**2 + 1) / (6 * math.sqrt(count))  # Johnson's correction
        measured = math.hypot(mean, noise)
        share = noise / measured if noise else 0.0
        spread = math.hypot(max(spread, _NOISE_SPREAD * share), _NOISE_SPREAD * share**2)
        margin = quantile * spread * measured * math.sqrt(1 / count + 1 / max(self.remaining, 1))
        margin = _without(measured + margin, noise) - mean if noise else margin
        draws = max(draws, 1)
        unseen = self._unseen_gross / draws
        unaudited = max(self.gross_errors / draws - self._gross, 0)
        return max(mean + unaudited + math.hypot(margin, unseen), _unseen_share(draws))


@cache
def _quantile(count: int) -> float:
    """A campaign looks after every round, so the longer it has gone on, the less risk each look may take."""
    return float(stdtrit(count - 1, 1 - (1 - _CONFIDENCE) * math.sqrt(MIN_AUDITED / count)))


def _without(error: float, noise: float) -> float:
    return math.sqrt(max(error**2 - noise**2, 0)) if noise else error


def _mean(values: Sequence[float]) -> float:
    return math.fsum(values) / len(values) if len(values) else 0.0


def _unseen_share(draws: float) -> float:
    """The largest region that so many uniform draws would miss once in twenty times."""
    return float(1 - (1 - _CONFIDENCE) ** (1 / max(draws, 1)))
