"""Active sampling: the candidates that would most lessen the error on all the others."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from learners.acquisition.sizes import CANDIDATES, FIRST_ROUND, round_size
from learners.acquisition.surrogate import Posterior, Surrogate
from learners.errors import Floats
from learners.threads import one_thread


def most_informative(
    frame: pd.DataFrame, metrics: Sequence[Floats], taken: int, count: int, rng: np.random.Generator
) -> list[int]:
    """Places among the candidates, which are a uniform draw. `frame` and `taken` are as for `Surrogate`."""
    with one_thread():
        surrogates = [Surrogate(frame, values, taken, rng) for values in metrics]
        posteriors = [Posterior(surrogate, surrogate.candidates) for surrogate in surrogates]
        picked: list[int] = []
        for _ in range(min(count, len(surrogates[0].candidates))):
            # Each metric has its turn, since their scales need not be comparable.
            gains = _gains(posteriors[len(picked) % len(posteriors)])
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
