"""Active sampling: the candidates that would most lessen the error on all the others.

The candidates are uniform draws, so the space is never enumerated. Each pick is the candidate that most
lowers the sum of a Gaussian process's standard deviations over all candidates. The uncertainty is updated
after each pick, which makes a batch diverse.
"""

from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from perfcamp.learners.errors import Floats, has_relative_error
from perfcamp.learners.models.features import encode, learn_columns
from perfcamp.learners.models.gaussian.inputs import Inputs
from perfcamp.learners.models.gaussian.process import Process
from perfcamp.learners.models.gaussian.warp import Warp
from perfcamp.learners.models.transfer.regression import Regression
from perfcamp.learners.models.transfer.source import Source, with_sources
from perfcamp.learners.sizes import CANDIDATES, FIRST_ROUND, round_size
from perfcamp.learners.threads import one_thread

# A gain is divided by this power of its cost. At 1, cheap configurations crowd out the rest of the space.
_COST_EXPONENT = 0.5
# The most rows that a surrogate's parameters rest on, and the most that its posterior does.
_TUNING_ROWS, _MAX_ROWS = 150, 800


class Costs(NamedTuple):
    """What measuring the candidates would cost, in one unit of machine time."""

    runs: Floats  # for each candidate
    builds: Sequence[Hashable | None]  # the build that each candidate needs, or None if that has been made
    build: float  # the cost of one build


class _Surrogate:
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


class _Posterior:
    """A surrogate's covariance over its candidates, which shrinks as they are picked.

    It does not depend on the results, so a whole batch can be picked before any is measured.
    """

    def __init__(self, surrogate: _Surrogate) -> None:
        inputs = np.vstack([surrogate.candidates, surrogate.taken])
        self.covariances = surrogate.process.posterior_covariances(inputs)
        self.noises = surrogate.process.noise(inputs)
        for row in range(len(surrogate.candidates), len(inputs)):
            self.pick(row)
        kept = slice(len(surrogate.candidates))
        self.covariances, self.noises = self.covariances[kept, kept].copy(), self.noises[kept]

    @property
    def variances(self) -> Floats:
        return np.maximum(self.covariances.diagonal(), 1e-12)

    def pick(self, row: int) -> None:
        shared = self.covariances[row].copy()
        self.covariances -= np.outer(shared, shared / (self.variances[row] + self.noises[row]))


def expected_seconds(frame: pd.DataFrame, seconds: Floats, rng: np.random.Generator) -> Floats:
    """The first rows of `frame` took `seconds`. Returns what each of the other rows is expected to take."""
    with one_thread():
        surrogate = _Surrogate(frame, seconds, 0, rng)
        means, variances = surrogate.warp.undo(*surrogate.process.predict(surrogate.candidates, True))
    return np.asarray(np.clip(np.exp(means + variances / 2), seconds.min(), 2 * seconds.max()))


def most_informative(
    frame: pd.DataFrame,
    metrics: Sequence[Floats],
    taken: int,
    count: int,
    rng: np.random.Generator,
    costs: Costs | None = None,
    sources: Sequence[Sequence[Source]] = (),
) -> list[int]:
    """The places of the best candidates, which are a uniform draw. `_Surrogate` describes the arguments."""
    with one_thread():
        surrogates = [
            _Surrogate(frame, values, taken, rng, own)
            for values, own in zip(metrics, sources or [()] * len(metrics), strict=True)
        ]
        posteriors = list(map(_Posterior, surrogates))
        picked: list[int] = []
        for _ in range(min(count, len(surrogates[0].candidates))):
            # Each metric has its turn, since their scales need not be comparable.
            gains = _gains(posteriors[len(picked) % len(posteriors)])
            if costs:
                made = {None, *(costs.builds[place] for place in picked)}
                needs_build = np.array([build not in made for build in costs.builds])
                gains /= (costs.runs + costs.build * needs_build) ** _COST_EXPONENT
            gains[picked] = -np.inf
            picked.append(int(gains.argmax()))
            for posterior in posteriors:
                posterior.pick(picked[-1])
    return picked


def _gains(posterior: _Posterior) -> Floats:
    """How far each candidate would lower the sum of deviations, and with it the mean absolute error."""
    variances = posterior.variances + posterior.noises
    return np.asarray(variances**-0.5 @ posterior.covariances**2 / variances)


def active_order(frame: pd.DataFrame, values: Floats, seed: int) -> Iterator[int]:
    """The rows of a known population, as active sampling without an audit would come to them."""
    rng = np.random.default_rng(seed)
    rows: list[int] = rng.permutation(len(values))[:FIRST_ROUND].tolist()
    yield from rows
    while len(rest := np.setdiff1d(np.arange(len(values)), rows)):
        pool = rng.permutation(rest)[:CANDIDATES].tolist()
        count = min(round_size(len(rows)), CANDIDATES // 4)
        picked = [
            pool[place] for place in most_informative(frame.iloc[rows + pool], [values[rows]], 0, count, rng)
        ]
        rows = rows + picked
        yield from picked
