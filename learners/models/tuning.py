"""Searching DECART's parameters: by grid, at random, or by Bayesian optimization."""

from collections.abc import Callable, Sequence

import numpy as np

from perfcamp.learners.errors import Floats
from perfcamp.learners.models.growing import TreeParameters

GRID = [
    TreeParameters(minsplit, max(round(minsplit / 3), 1), cp)
    for minsplit in range(1, 53)
    for cp in (1e-2, 1e-3, 1e-4, 1e-5, 1e-6)
]

Score = Callable[[Sequence[TreeParameters]], Floats]
Errors = dict[TreeParameters, float]

_FIRST_TRIALS = 5


def grid_search(score: Score, trials: int, rng: np.random.Generator) -> Errors:
    return _scored(score, GRID)


def random_search(score: Score, trials: int, rng: np.random.Generator) -> Errors:
    return _scored(score, [GRID[place] for place in rng.permutation(len(GRID))[:trials]])


def bayesian_search(score: Score, trials: int, rng: np.random.Generator) -> Errors:
    """After a few random trials, tries the setting of greatest expected improvement."""
    from scipy.stats import norm
    from sklearn.gaussian_process import GaussianProcessRegressor
    from sklearn.gaussian_process.kernels import Matern

    errors = random_search(score, min(trials, _FIRST_TRIALS), rng)
    points = {setting: (np.sqrt(setting.minsplit) / 7, np.log10(setting.cp) / 4) for setting in GRID}
    surrogate = GaussianProcessRegressor(Matern(0.5, nu=2.5), alpha=1e-3, optimizer=None, normalize_y=True)
    while len(errors) < min(trials, len(GRID)):
        untried = [setting for setting in GRID if setting not in errors]
        surrogate.fit([points[setting] for setting in errors], list(errors.values()))
        means, spreads = surrogate.predict([points[setting] for setting in untried], return_std=True)
        gains = (min(errors.values()) - means) / np.maximum(spreads, 1e-12)
        errors |= _scored(score, [untried[np.argmax(spreads * (gains * norm.cdf(gains) + norm.pdf(gains)))]])
    return errors


def _scored(score: Score, settings: Sequence[TreeParameters]) -> Errors:
    return dict(zip(settings, score(settings).tolist(), strict=True))


TUNINGS = {"grid": grid_search, "random": random_search, "bayesian": bayesian_search}
