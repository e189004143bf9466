"""The Gaussian process that active sampling and search choose by, and its posterior over their candidates."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from perfcamp.learners.errors import Floats, has_relative_error
from perfcamp.learners.models.features import encode, learn_columns
from perfcamp.learners.models.gaussian.inputs import Inputs
from perfcamp.learners.models.gaussian.process import Process
from perfcamp.learners.models.gaussian.warp import Warp
from perfcamp.learners.models.transfer.regression import Regression
from perfcamp.learners.models.transfer.source import Source, with_sources

# Its parameters rest on at most so many rows, and its posterior on at most so many.
_TUNING_ROWS, _MAX_ROWS = 150, 800


class Surrogate:
    """A Gaussian process to choose candidates by, apart from the campaign's own learner.

    `frame` has the measured rows, then `taken` rows without a value, then the candidates. Those taken have
    failed or are being measured, and are no use to pick again. With `sources`, the process is of what is left
    after their trend, so it is least sure along the options in which old and new disagree.
    """

    def __init__(
        self,
        frame: pd.DataFrame,
        values: Floats,
        taken: int,
        rng: np.random.Generator,
        sources: Sequence[Source] = (),
    ) -> None:
        features = encode(learn_columns(frame), frame)
        rows, is_logarithmic = rng.permutation(len(values))[:_MAX_ROWS], has_relative_error(values)
        levels, trend = np.log(values[rows]) if is_logarithmic else values[rows], np.zeros(len(frame))
        if sources:
            columns = with_sources(features, frame, sources)
            regression = Regression.fit(sources, columns[rows], levels, np.zeros(len(rows)), is_logarithmic)
            if not regression.is_idle(columns[rows], levels):
                features, trend = regression.inputs(columns), regression.trend(columns)
        inputs, levels = Inputs.learn(features), levels - trend[rows]
        self.warp = Warp.learn(levels, 0)
        known, targets = inputs.of(features[rows]), self.warp.apply(levels)
        self.process = Process.fit(known[:_TUNING_ROWS], targets[:_TUNING_ROWS], inputs.priors)
        if len(rows) > _TUNING_ROWS:
            self.process = self.process.given(known, targets)
        self.taken, self.candidates = np.split(inputs.of(features[len(values) :]), [taken])


class Posterior:
    """A surrogate's covariance over some candidates, which shrinks as they are picked.

    It does not depend on the results, so a whole batch can be picked before any is measured.
    """

    def __init__(self, surrogate: Surrogate, candidates: Floats) -> None:
        inputs = np.vstack([candidates, surrogate.taken])
        self.covariances = surrogate.process.posterior_covariances(inputs)
        self.noises = surrogate.process.noise(inputs)
        for row in range(len(candidates), len(inputs)):
            self.pick(row)
        kept = slice(len(candidates))
        self.covariances, self.noises = self.covariances[kept, kept].copy(), self.noises[kept]

    @property
    def variances(self) -> Floats:
        return np.maximum(self.covariances.diagonal(), 1e-12)

    def pick(self, row: int) -> None:
        shared = self.covariances[row].copy()
        self.covariances -= np.outer(shared, shared / (self.variances[row] + self.noises[row]))
