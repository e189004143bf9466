"""The regression trees of Guo et al.: DECART, and the plain CART that it is compared with.

DECART searches `minsplit` from 1 to 52, with `minbucket` a third of it, and `cp` from 10^-2 to 10^-6. The
best of these 260 settings is fitted on all rows. CART has `cp` 0.001, and is validated in ten folds.
"""

import math
from abc import abstractmethod
from typing import Any

import numpy as np

from perfcamp.inventory.errors import InputError, known
from perfcamp.learners.errors import Floats
from perfcamp.learners.models.growing import TreeBuilder, TreeParameters
from perfcamp.learners.models.learner import Learner
from perfcamp.learners.models.tree import Tree
from perfcamp.learners.models.tuning import GRID, TUNINGS, Errors
from perfcamp.learners.resampling import RESAMPLINGS, cross_validation


class _TreeLearner(Learner):
    """What the two learners of a single regression tree share."""

    seed: int | None

    def describe(self) -> str:
        return "\n".join(self.tree_.lines(self.features_))

    @abstractmethod
    def _search(self, grower: TreeBuilder, rows: int, rng: np.random.Generator) -> Errors:
        """The validation error of each setting that it tries."""

    def _fit(self, features: Floats, values: Floats) -> None:
        grower, rng = TreeBuilder(features, values, self.seed), np.random.default_rng(self.seed)
        errors = self._search(grower, len(values), rng) if len(values) > 1 else {}
        self.setting_ = min(errors, key=errors.__getitem__, default=GRID[0])
        self.validation_error_ = errors.get(self.setting_)
        self.tree_ = grower.tree(self.setting_)

    def _predict(self, features: Floats) -> Floats:
        return self.tree_.predict(features)

    def _state(self) -> dict[str, Any]:
        return {"setting": self.setting_._asdict(), "tree": self.tree_.to_data()}

    def _restore(self, state: dict[str, Any]) -> None:
        self.setting_, self.tree_ = TreeParameters(**state["setting"]), Tree.from_data(state["tree"])


class Decart(_TreeLearner):
    """CART with its parameters tuned on held-out rows. Random and Bayesian tuning try `trials` settings.

    `validation_error_` is the lowest that was found, so it tends to be below the true error.
    """

    name = "decart"

    def __init__(
        self,
        seed: int | None = 0,
        resampling: str = "cross-validation",
        tuning: str = "grid",
        trials: int = 20,
    ) -> None:
        self.seed, self.resampling, self.tuning, self.trials = seed, resampling, tuning, trials

    def _search(self, grower: TreeBuilder, rows: int, rng: np.random.Generator) -> Errors:
        if self.trials < 1:
            raise InputError("trials", f"cannot be {self.trials}", "Write a whole number from 1.")
        splits = RESAMPLINGS[known(self.resampling, RESAMPLINGS, "resampling")](rows, rng)
        search = TUNINGS[known(self.tuning, TUNINGS, "tuning")]
        return search(lambda settings: grower.validation_errors(settings, splits), self.trials, rng)


class Cart(_TreeLearner):
    """CART with parameters that follow from the sample's size by fixed rules."""

    name = "cart"

    def __init__(self, seed: int | None = 0) -> None:
        self.seed = seed

    def _search(self, grower: TreeBuilder, rows: int, rng: np.random.Generator) -> Errors:
        tenth = math.floor(rows / 10 + 0.5)
        minsplit, minbucket = (2 * tenth, tenth) if rows <= 100 else (tenth, tenth // 2)
        setting = TreeParameters(max(minsplit, 4), max(minbucket, 2), 0.001)
        return {setting: float(grower.validation_errors([setting], cross_validation(rows, rng))[0])}
