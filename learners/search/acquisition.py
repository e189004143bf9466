"""What a candidate is worth to a search: its expected improvement, if it works and keeps the limits."""

import math
from collections.abc import Sequence
from typing import Protocol

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import log_ndtr, ndtr

from perfcamp.learners.errors import Floats
from perfcamp.learners.search.encoding import Encoded
from perfcamp.learners.search.improvement import NonDominatedRegion

_BEYOND_THE_WORST = 0.1  # of the costs' range, so that the ends of a front are worth improving too
_NEXT_TRIES = 20
_GOOD_SHARE = 0.3


class Predictor(Protocol):
    """A surrogate, as far as choosing by it goes."""

    @property
    def noise(self) -> float: ...

    def predict(self, some: Encoded) -> tuple[Floats, Floats]: ...

    def covariances(self, some: Encoded) -> Floats: ...


class Acquisition:
    """Scores candidates by their expected improvement, times their chance of keeping the limits.

    `allowed` are the measured rows that keep the limits. Without any, only keeping the limits counts.
    """

    def __init__(
        self, costs: Sequence[Predictor], limits: Sequence[Predictor], allowed: Encoded | None
    ) -> None:
        self._costs, self._limits = costs, limits
        self._region: NonDominatedRegion | None = None
        if allowed is not None:
            known = self._predict(allowed)[0]
            reference = known.max(axis=0) + _BEYOND_THE_WORST * np.maximum(np.ptp(known, axis=0), 0.1)
            self._region = NonDominatedRegion.beyond(known, reference)

    def scores(self, candidates: Encoded) -> Floats:
        """The logarithm of each candidate's score."""
        gains = self._region.log_improvements(*self._predict(candidates)) if self._region else 0.0
        return gains + self._log_chances_allowed(candidates)

    def batch(self, shortlist: Encoded, weights: Floats, count: int) -> list[int]:
        """Places in the shortlist. `weights` are logarithms. Its rows after theirs are being measured.

        Each pick is taken to come out as predicted (Kriging believer), so that the next goes elsewhere.
        """
        means, region = self._predict(shortlist)[0], self._region
        covariances = [surrogate.covariances(shortlist) for surrogate in self._costs]
        allowed, picked = self._log_chances_allowed(shortlist), list[int]()
        unseen, new = len(weights), list(range(len(weights), len(means)))
        while len(picked) < min(count, unseen):
            for row in new:
                region = region.without(means[row]) if region and allowed[row] > np.log(0.5) else region
                for surrogate, matrix in zip(self._costs, covariances, strict=True):
                    matrix -= np.outer(matrix[row], matrix[row] / (abs(matrix[row, row]) + surrogate.noise))
            deviations = np.sqrt(np.maximum([matrix.diagonal() for matrix in covariances], 1e-12)).T
            gains = region.log_improvements(means, deviations) if region else np.log(deviations[:, 0])
            scores = (gains + allowed)[:unseen] + weights
            scores[picked] = -np.inf
            new = [int(scores.argmax())]
            picked += new
        return picked

    def most_distant(self, candidates: Encoded, tried: Encoded, weights: Floats) -> int:
        """Of the candidates that are expected to be good, the one least like any that was tried.

        This relies little on the model, and so finds optima that the model wrongly rules out.
        """
        good = np.argsort(self._costs[0].predict(candidates)[0])[: math.ceil(_GOOD_SHARE * len(weights))]
        width = candidates.features.shape[1]  # so many of the inputs are the features, each from 0 to 1
        distances = cdist(candidates.inputs[good, :width], tried.inputs[:, :width], "cityblock").min(axis=1)
        return int(good[(distances * np.exp(weights + self._log_chances_allowed(candidates))[good]).argmax()])

    def chance_of_gain(self, candidates: Encoded, weights: Floats, gain: float) -> float:
        """At most this likely, one of the next tries is better than the best by so much."""
        chances = np.exp(self._log_chances_allowed(candidates) + weights)
        if self._region:
            means, deviations = self._predict(candidates)
            chances *= self._region.chances(means + gain, deviations)
        return min(float(np.sort(chances)[-_NEXT_TRIES:].sum()), 1.0)

    def losses(self, some: Encoded) -> Floats:
        """What each row after the first is expected to lose against the first, in the first cost."""
        means = self._costs[0].predict(some)[0]
        return np.asarray(means[1:] - means[0])

    def chances_within(self, some: Encoded, tolerance: float) -> Floats:
        """That each row after the first keeps the limits, and loses no more than this against the first."""
        matrix = self._costs[0].covariances(some)
        variances = np.maximum(matrix.diagonal()[1:] + matrix[0, 0] - 2 * matrix[0, 1:], 1e-12)
        chances = ndtr((tolerance - self.losses(some)) / np.sqrt(variances))
        return np.asarray(chances * np.exp(self._log_chances_allowed(some)[1:]))

    def _predict(self, some: Encoded) -> tuple[Floats, Floats]:
        means, deviations = zip(*(surrogate.predict(some) for surrogate in self._costs), strict=True)
        return np.column_stack(means), np.column_stack(deviations)

    def _log_chances_allowed(self, some: Encoded) -> Floats:
        chances = np.zeros(len(some.inputs))
        for means, deviations in (limit.predict(some) for limit in self._limits):
            chances += log_ndtr(-means / deviations)
        return chances
