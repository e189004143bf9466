"""The confident rule: an upper bound on the true error, from predictions that were made before measuring."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import gammaincinv, stdtrit

from learners.errors import GROSS_ERROR, Floats

MIN_AUDITED = 12

_FEW = 4
_CONFIDENCE = 0.95
_USUAL_SPREAD = 1.1  # of errors, over their mean
_USUAL_PACE = 0.6  # errors fall as the sample's size to minus this
_HORIZON = 50  # times the sample


@dataclass(frozen=True)
class Audit:
    """The evidence on one metric's error, and the estimate, bound and forecast that follow from it."""

    errors: Sequence[float]  # of uniform draws, in the order drawn
    rows: Sequence[int]  # the size of the sample from which each was predicted
    draws: float  # how many uniform draws the sample is worth, for coming across a small region
    remaining: float  # configurations that are not measured
    expected: float  # the error that the model itself expects on those
    gross_errors: float  # the gross errors that the model makes on rows of its own sample, summed

    @property
    def count(self) -> int:
        """Of the errors that the estimate and the bound rest on."""
        return len(self._recent)

    @property
    def estimate(self) -> float | None:
        return float(self._recent.mean()) if len(self.errors) >= _FEW else None

    @property
    def bound(self) -> float | None:
        if self.estimate is None or self.count < MIN_AUDITED:
            return None
        return max(self._bound(self.estimate, self.count, self.draws), self.expected)

    def still_needed(self, target: float, most: int) -> int | None:
        """The further uniform draws that would meet the target if the model stayed as good as it is."""
        first = max(MIN_AUDITED - len(self.errors), 1)
        return next(
            (more for more in range(first, most + 1) if self._after(more, self._guess) <= target), None
        )

    def active_share(self, target: float) -> float:
        """How much of the next round should improve the model, and not test it."""
        if self._after(max(MIN_AUDITED, self.draws / 2), self._guess) > target or self.expected > target:
            return 0.75 if self._guess > target else 0.5
        # The model is good enough. If the space needs more looking over anyway, that may as well teach it.
        return 0.5 if _unseen_share(self.draws + MIN_AUDITED) > target else 0.0

    def forecast(self, target: float, rows: int, floor: float) -> int | None:
        """About how many more configurations it will take, or None if the target is not in sight."""
        more = max(MIN_AUDITED - len(self.errors), 1)
        while more <= _HORIZON * rows:
            falling = max(self._guess - floor, 0) * (1 + more / rows) ** -self._pace
            if self._after(more, falling + min(floor, self._guess)) <= target:
                return more
            more = max(more + 1, int(more * 1.1))
        return None

    @cached_property
    def _recent(self) -> Floats:
        """Earlier errors are those of much poorer models."""
        return np.array(self.errors[-_window(len(self.errors)) :], dtype=float)

    @cached_property
    def _guess(self) -> float:
        """The present model's error. The audit lags behind it, and the model's own view may flatter it."""
        if len(self.errors) < _FEW:
            return self.expected
        return math.sqrt(self.expected * float(np.mean(self.errors[-max(8, len(self.errors) // 3) :])))

    @cached_property
    def _gross(self) -> float:
        """The part of the estimate that gross errors make up."""
        return float(self._recent[self._recent > GROSS_ERROR].sum()) / max(self.count, 1)

    @cached_property
    def _shape(self) -> tuple[float, float]:
        """The errors' deviation over their mean, and their skewness."""
        errors = self._recent
        if len(errors) < MIN_AUDITED or not errors.std() > 0:
            return _USUAL_SPREAD, 0.0
        scores = (errors - errors.mean()) / errors.std()
        return float(errors.std(ddof=1) / errors.mean()), max(float((scores**3).mean()), 0.0)

    @cached_property
    def _pace(self) -> float:
        """The slope of the learning curve, drawn towards the usual one while the audit says little."""
        if len(self.errors) < MIN_AUDITED or self.rows[0] == self.rows[-1]:
            return _USUAL_PACE
        sizes = np.log(self.rows) - np.log(self.rows).mean()
        levels = np.log(np.add(self.errors, 0.1 * np.mean(self.errors) + 1e-12))
        return float(np.clip((10 * _USUAL_PACE - sizes @ levels) / (10 + sizes @ sizes), 0.05, 2))

    def _after(self, more: float, error: float) -> float:
        return self._bound(error, _window(len(self.errors) + int(more)), self.draws + more)

    def _bound(self, mean: float, count: int, draws: float) -> float:
        """Allows for the luck of the draw, and by Jeffreys' limit for rare errors of 100%, seen or not."""
        spread, skewness = self._shape
        # A campaign looks after every round, so the longer it has gone on, the less risk each look may take.
        quantile = float(stdtrit(count - 1, 1 - (1 - _CONFIDENCE) * math.sqrt(MIN_AUDITED / count)))
        quantile += skewness * (2 * quantile**2 + 1) / (6 * math.sqrt(count))  # Johnson's correction
        margin = quantile * spread * mean * math.sqrt(1 / count + 1 / max(self.remaining, 1))
        draws = max(draws, 1)
        unseen = (float(gammaincinv(self.gross_errors + 0.5, _CONFIDENCE)) - self.gross_errors) / draws
        unaudited = max(self.gross_errors / draws - self._gross, 0)
        return max(mean + unaudited + math.hypot(margin, unseen), _unseen_share(draws))


def _window(audited: int) -> int:
    return max(MIN_AUDITED, audited // 2)


def _unseen_share(draws: float) -> float:
    """The largest region that so many uniform draws would miss once in twenty times."""
    return float(1 - (1 - _CONFIDENCE) ** (1 / max(draws, 1)))
