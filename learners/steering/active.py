"""Active sampling: the candidates that would most lessen the error on all the others."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from learners.errors import Floats
from learners.steering.guide import Guide, Uncertainty
from learners.steering.sizes import CANDIDATES, FIRST_ROUND, round_size
from learners.threads import one_thread


def most_instructive(
    frame: pd.DataFrame, metrics: Sequence[Floats], taken: int, count: int, rng: np.random.Generator
) -> list[int]:
    """Places among the candidates, which are a uniform draw. `frame` and `taken` are as for `Guide`."""
    with one_thread():
        guides = [Guide(frame, values, taken, rng) for values in metrics]
        beliefs = [Uncertainty(guide, guide.candidates) for guide in guides]
        picked: list[int] = []
        for _ in range(min(count, len(guides[0].candidates))):
            # Each metric has its turn, since their scales need not be comparable.
            gains = _gains(beliefs[len(picked) % len(beliefs)])
            gains[picked] = -np.inf
            picked.append(int(gains.argmax()))
            for belief in beliefs:
                belief.pick(picked[-1])
    return picked


def _gains(belief: Uncertainty) -> Floats:
    """How far each would lower the sum of deviations, which a mean absolute error is in proportion to."""
    variances = belief.variances + belief.noises
    return np.asarray(variances**-0.5 @ belief.covariances**2 / variances)


def active_order(frame: pd.DataFrame, values: Floats, seed: int) -> Iterator[int]:
    """The rows of a known population, as active sampling without an audit would come to them."""
    rng = np.random.default_rng(seed)
    rows: list[int] = rng.permutation(len(values))[:FIRST_ROUND].tolist()
    yield from rows
    while len(rest := np.setdiff1d(np.arange(len(values)), rows)):
        pool = rng.permutation(rest)[:CANDIDATES].tolist()
        count = min(round_size(len(rows)), CANDIDATES // 4)
        picked = [
            pool[place] for place in most_instructive(frame.iloc[rows + pool], [values[rows]], 0, count, rng)
        ]
        rows = rows + picked
        yield from picked
