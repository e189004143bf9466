"""Bayesian optimization: the candidates that are most likely to improve on the best so far."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import log_ndtr, ndtr

from learners.acquisition.surrogate import Posterior, Surrogate
from learners.errors import Floats
from learners.models.transfer.source import Source
from learners.threads import one_thread

_SHORTLIST = 300


def most_promising(
    frame: pd.DataFrame,
    values: Floats,
    taken: int,
    count: int,
    goal: str,
    rng: np.random.Generator,
    sources: Sequence[Source] = (),
) -> list[int]:
    """Places among the candidates, by expected improvement. The rest is as for `Surrogate`."""
    with one_thread():
        surrogate = Surrogate(frame, values, taken, rng, sources)
        process, sign = surrogate.process, 1 if goal == "max" else -1
        means, variances = process.predict(surrogate.candidates, True)
        best = (sign * (process.predict(process.inputs, False)[0] + surrogate.known_trend)).max()
        gains = sign * (means + surrogate.candidate_trend) - best
        model_variances = np.maximum(variances - process.noise(surrogate.candidates), 1e-12)
        shortlist = np.argsort(-_improvements(gains, model_variances))[: max(_SHORTLIST, count)]
        posterior = Posterior(surrogate, surrogate.candidates[shortlist])
        picked: list[int] = []
        for _ in range(min(count, len(shortlist))):
            improvements = _improvements(gains[shortlist], posterior.variances)
            improvements[picked] = -np.inf
            picked.append(int(improvements.argmax()))
            posterior.pick(picked[-1])
    return [int(shortlist[place]) for place in picked]


def _improvements(gains: Floats, variances: Floats) -> Floats:
    """As logarithms, so that hopeless candidates still have an order."""
    scores = gains / np.sqrt(variances)
    near = np.maximum(scores, -5)
    plain = np.log(near * ndtr(near) + np.exp(-(near**2) / 2) / np.sqrt(2 * np.pi))
    return np.asarray(np.log(variances) / 2 + plain + log_ndtr(np.minimum(scores, -5)) - log_ndtr(-5))
