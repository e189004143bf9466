"""The learner of a model with several workloads.

Once there are three rows for each workload, `auto` becomes the multi-task process in `multitask`, on the
metric's logarithm. With a hundred for each, it becomes the models in `separate`.
A workload that is a number stays an ordinary input, so that it can be predicted beyond
its range. Other learners, and a model that starts from an older model, treat a workload like any other
option.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from perfcamp.inventory.spaces.space import Space
from perfcamp.inventory.spaces.workloads import MOST_WORKLOADS
from perfcamp.learners.errors import Floats
from perfcamp.learners.models.gaussian.ensemble import Moments
from perfcamp.learners.models.gaussian.learner import Blend
from perfcamp.learners.models.gaussian.separate import SeparateBlends
from perfcamp.learners.models.learner import Learner

_ROWS_PER_WORKLOAD = 3  # with fewer, a workload's own level would explain all of its rows
_ROWS_TO_STAND_ALONE = 100


class WorkloadBlend(Blend):
    """Learns what the workloads have in common from all rows, and what is special to each from its own.

    `workloads` names the columns that tell them apart.
    """

    name = "workloads"
    _MOST_SHRINKAGE = 3  # a workload with few rows is far less sure than one model of all

    def __init__(self, workloads: Sequence[str] = (), seed: int | None = 0, validate: bool = True) -> None:
        super().__init__(seed, validate)
        self.workloads = workloads

    def describe(self) -> str:
        return f"Gaussian processes on {self._tree.rows[0]:,} rows of {len(self._cases):,} workloads."

    def _train(self, features: Floats, levels: Floats, known: Floats, rng: np.random.Generator) -> list[Any]:
        self._cases = np.unique(features[:, self._is_given], axis=0)
        self._tasks, members = len(self._cases) + 1, self._members(features)
        means = levels @ members[:, :-1] / members[:, :-1].sum(axis=0)
        self._offsets = np.append(means, means.mean())
        offsets = members @ self._offsets
        rows, tuned, left_out, variances = super()._train(
            self._extended(features), levels - offsets, known, rng
        )
        return [rows, tuned, left_out + offsets[rows], variances]

    def _posterior(self, features: Floats, with_variance: bool) -> Moments:
        means, variances = super()._posterior(features, with_variance)
        members = self._members(features)
        return means + members @ self._offsets, variances + members[:, -1] * self._offsets.var()

    def _extended(self, features: Floats) -> Floats:
        return np.hstack([np.where(self._is_given, 0, features), self._members(features)])

    @property
    def _is_given(self) -> Any:
        return np.array([feature.option in self.workloads for feature in self.features_])

    def _members(self, features: Floats) -> Floats:
        """A column for each workload, and a last one for any that training has not seen."""
        given = features[:, self._is_given]
        members = np.column_stack([(given == case).all(axis=1) for case in self._cases])
        return np.column_stack([members, ~members.any(axis=1)]).astype(float)

    def _state(self) -> dict[str, Any]:
        return super()._state() | {"cases": self._cases.tolist(), "offsets": self._offsets.tolist()}

    def _restore(self, state: dict[str, Any]) -> None:
        self._cases, self._offsets = np.array(state["cases"]), np.array(state["offsets"])
        self._tasks = len(self._offsets)
        super()._restore(state)


def for_workloads(learner: Learner, space: Space, frame: pd.DataFrame) -> Learner:
    """Takes the place of `auto`, once there are enough rows. A workload that is a number stays a number."""
    names = [name for name in space.workload_names if space.options[name].kind != "number"]
    if type(learner) is not Blend or not names or len(counts := frame[names].value_counts(dropna=False)) < 2:
        return learner
    if counts.min() >= _ROWS_TO_STAND_ALONE and len(names) < len(space.options):
        return SeparateBlends(names, learner.seed, learner.validate)
    if len(counts) > min(MOST_WORKLOADS, len(frame) / _ROWS_PER_WORKLOAD):
        return learner
    return WorkloadBlend(names, learner.seed, learner.validate)
