"""Ruling a regression out, in two ways.

`Clearing` retests uniform draws. The verdict is `clean` when so many are cleared that a regression in the
given share of the space would have gone unnoticed in under 4% of comparisons.

A table's rows cannot be retested, so a table with several options also has `RegionBounds`. The mean change in
every region of up to three conditions that holds the share must be below the threshold, with 99% confidence.
That applies to up to about 60 switches, and only while few of the rows drawn are worse by the threshold.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from perfcamp.learners.changes.differences import Mean, deviation
from perfcamp.learners.errors import Floats, Indices
from perfcamp.learners.regions import Marks

MOST_PAIRS = 40  # of one draw
CONDITIONS = 3  # the most that a region has, in `RegionBounds`

_RISK = 0.04  # of a wrong `clean` by clearing draws. The rest of 5% is left to `RegionBounds`.
_REGION_QUANTILE = 2.33
_CLIP = 2.5  # deviations, beyond which a pair counts no more
_CLEAR_BELOW, _PERSISTS_ABOVE = 2.0, 3.0  # standard errors
_WALKS = 2000
_NONE_PERSIST, _FEW = 0.7, 1 / 3  # the mixture's weight of "no draw persists", and the other rate
_MOST_CONDITIONS = 130  # with more, there are too many regions to go through
_LEAST_PAIRS = 4  # of a region


@dataclass(frozen=True)
class Clearing:
    """Retests each uniform draw until it is cleared, or persists in being worse.

    A configuration that is worse by the threshold is cleared only by bad luck. So many cleared draws rule
    out that a given share of all configurations is worse, whatever they have in common.
    """

    threshold: float
    residuals: Floats  # the first differences of the draws, less what is known to have changed
    is_exact: bool = False  # a repeat would give the same values
    least_pairs: int = 4  # before a draw counts as persistent

    def is_cleared(self, differences: Sequence[float]) -> bool:
        return bool(self._cleared(np.array([differences[:MOST_PAIRS]]))[0])

    def persists(self, differences: Sequence[float]) -> bool:
        """Whether more pairs are of no use, for a draw that is not cleared."""
        if self.is_exact or len(differences) >= MOST_PAIRS:
            return True
        return len(differences) >= self.least_pairs and self.stands_out(differences)

    def stands_out(self, differences: Sequence[float]) -> bool:
        """Whether a draw is beyond the threshold by more than the noise explains."""
        margin = _PERSISTS_ABOVE * self._noise / math.sqrt(len(differences))
        return float(np.median(differences)) - margin >= self.threshold

    def draws_needed(self, uncleared: int, share: float) -> float:
        """How many draws rule the share out, if so many of them are not cleared.

        The evidence is a mixture of likelihood ratios, so it may be looked at after every round.
        """
        rate = share * (1 - self._miss_chance)
        if rate >= 1 or rate <= 0:
            return math.inf if uncleared or rate <= 0 else 1
        alternatives = [(1 - _NONE_PERSIST, _FEW * rate), *([(_NONE_PERSIST, 0.0)] if not uncleared else [])]
        return uncleared + min(
            math.ceil(
                -(math.log(_RISK * weight) + uncleared * math.log(_FEW)) / math.log((1 - own) / (1 - rate))
            )
            for weight, own in alternatives
        )

    @cached_property
    def _noise(self) -> float:
        """Qn alone would be 0 for a metric with few distinct values."""
        noises = np.clip(self.residuals - np.median(self.residuals), -self._clip_radius, self._clip_radius)
        return 0.0 if self.is_exact else float(noises.std())

    @cached_property
    def _clip_radius(self) -> float:
        return max(_CLIP * deviation(self.residuals), self.threshold)

    @cached_property
    def _miss_chance(self) -> float:
        """Of clearing a configuration that is worse by just the threshold, with noise like that seen."""
        if self.is_exact:
            return 0.0
        noises = self.residuals - np.median(self.residuals)
        walks = np.random.default_rng(0).choice(np.concatenate([noises, -noises]), (_WALKS, MOST_PAIRS))
        return float(self._cleared(self.threshold + walks).mean())

    def _cleared(self, walks: Floats) -> Marks:
        """Whether the running mean ever falls below half the threshold, or surely below all of it."""
        half, counts = self.threshold / 2, np.arange(1, walks.shape[1] + 1)
        means = np.clip(walks, half - self._clip_radius, half + self._clip_radius).cumsum(axis=1) / counts
        surely = self.threshold - max(_CLEAR_BELOW * self._noise, half / 10) / np.sqrt(counts)
        return np.asarray((means < (half if self.is_exact else np.maximum(half, surely))).any(axis=1))


class RegionBounds:
    """Upper bounds on the mean change in every region of a few conditions that holds a given share.

    This needs no retests, so it serves for a table whose rows carry noise of their own. Only the bound
    of the region that has changed must be right, so their number costs no confidence.
    """

    def __init__(self, meets: Marks, share: float) -> None:
        self._meets, self._share = np.vstack([np.ones(meets.shape[1], dtype=bool), meets]), share

    def are_below(
        self, threshold: float, drawn: Indices, differences: Floats, noise: float, is_census: bool
    ) -> bool:
        """A census has every configuration once, with its exact difference."""
        if len(self._meets) > _MOST_CONDITIONS or Mean.of(differences).value >= threshold:
            return False
        first, second, is_large = self._regions
        known = self._meets[:, drawn].astype(np.float32)
        within = known[first] * known[second]
        counts, sums, squares = (
            ((within * differences.astype(np.float32) ** power) @ known.T)[is_large] for power in range(3)
        )
        if is_census:
            return bool((sums < threshold * np.maximum(counts, 1)).all())
        if counts.min() < _LEAST_PAIRS:
            return False
        means = sums / counts
        # A few pairs show their own variance badly, so it is pooled with that of all.
        variances = (squares - sums * means + 2 * _LEAST_PAIRS * noise**2) / (counts - 1 + 2 * _LEAST_PAIRS)
        return bool((means + _REGION_QUANTILE * np.sqrt(np.maximum(variances, 0) / counts) < threshold).all())

    @cached_property
    def _regions(self) -> tuple[Indices, Indices, Marks]:
        """The pairs of conditions that are large enough, and the third conditions that keep each so."""
        meets = self._meets.astype(np.float32)
        least = self._share * meets.shape[1]
        first, second = np.nonzero(np.triu(meets @ meets.T >= least))
        return (
            first,
            second,
            np.vstack(
                [
                    (meets[place] * meets[second[first == place]]) @ meets.T >= least
                    for place in np.unique(first)
                ]
            ),
        )
