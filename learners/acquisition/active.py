"""Active sampling: the candidates that would most lessen the error on all the others."""

from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from perfcamp.learners.acquisition.surrogate import Posterior, Surrogate
from perfcamp.learners.errors import Floats
from perfcamp.learners.models.transfer.source import Source
from perfcamp.learners.sizes import CANDIDATES, FIRST_ROUND, round_size
from perfcamp.learners.threads import one_thread

# A gain is divided by this power of its cost. At 1, cheap configurations crowd out the rest of the space.
_COST_EXPONENT = 0.5


class Costs(NamedTuple):
    """What measuring the candidates would cost, in one unit of machine time."""

    runs: Floats  # for each candidate
    builds: Sequence[Hashable | None]  # that each needs. None if its build has been made.
    build: float


def expected_seconds(frame: pd.DataFrame, seconds: Floats, rng: np.random.Generator) -> Floats:
    """Of the rows of `frame` after the first, which took these seconds."""
    with one_thread():
        surrogate = Surrogate(frame, seconds, 0, rng)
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
    """Places among the candidates, which are a uniform draw. The rest is as for each metric's `Surrogate`."""
    with one_thread():
        surrogates = [
            Surrogate(frame, values, taken, rng, own)
            for values, own in zip(metrics, sources or [()] * len(metrics), strict=True)
        ]
        posteriors = [Posterior(surrogate, surrogate.candidates) for surrogate in surrogates]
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


def _gains(posterior: Posterior) -> Floats:
    """How far each would lower the sum of deviations, which a mean absolute error is in proportion to."""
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
