"""How well a sample that is not uniform would have come across a small region of the space."""

import numpy as np
import pandas as pd

from perfcamp.learners.models.features import encode, learn_columns

_REGIONS, _MOST_CUTS = 400, 80
_MOST_ROWS = 2000


def as_good_as_uniform(frame: pd.DataFrame, measured: int, rng: np.random.Generator) -> float:
    """The share of the sample's size at which uniform draws would miss as many regions. At most 1.

    `frame` has the measured rows, and then a uniform draw of others. A region is cut around one of those by
    random conditions on the options, until it is so small that a uniform sample would often miss it.
    """
    features = encode(learn_columns(frame), frame)
    features = features[:, np.ptp(features, axis=0) > 0]
    sample, pool = rng.permutation(features[:measured])[:_MOST_ROWS], features[measured:]
    if not features.size or not len(pool):
        return 0.0
    # With few rows in the pool, small regions cannot be told apart, so a part of the sample is judged.
    sample = sample[: max(len(pool) // 4, 1)]
    columns = np.vstack([pool, sample]).T.copy()
    anchors = rng.integers(len(pool), size=_REGIONS)
    inside = np.ones((_REGIONS, columns.shape[1]), dtype=bool)
    for _ in range(_MOST_CUTS):
        wide = np.flatnonzero(inside[:, : len(pool)].mean(axis=1) > 2 / len(sample))
        if not len(wide):
            break
        cells = columns[rng.integers(len(columns), size=len(wide))]
        own, other = (
            cells[np.arange(len(wide)), rows, None]
            for rows in (anchors[wide], rng.integers(len(pool), size=len(wide)))
        )
        inside[wide] &= (own == other) | np.where(own < other, cells < other, cells > other)
    shares = (inside[:, : len(pool)].sum(axis=1) - 1) / max(len(pool) - 1, 1)  # its anchor is in it by design
    missed = (~inside[:, len(pool) :].any(axis=1)).mean()
    parts = np.linspace(1, 0, 51)
    expected = ((1 - shares[:, None]) ** (parts * len(sample))).mean(axis=0)
    return float(parts[np.argmax(expected >= missed)])
